{{- /*
A template, because Helm never upgrades what is in a chart's crds folder. It is kept on uninstall, because
deleting a CRD deletes every run. files/crd.yaml is a copy of the repository's crds/swarmrun.yaml.
*/ -}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
