{{- /* For people. Bind them in a namespace. */}}
{{- $verbs := dict "viewer" (list) "editor" (list "create" "update" "patch" "delete" "deletecollection") "approver" (list "patch") }}
{{- $joins := dict "viewer" "view" "editor" "edit" }}
{{- range $role, $more := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-{{ $role }}
  labels:
    {{- include "swarmrun.labels" $ | nindent 4 }}
    {{- if and $.Values.rbac.aggregate (hasKey $joins $role) }}
    rbac.authorization.k8s.io/aggregate-to-{{ get $joins $role }}: "true"
    {{- end }}
rules:
  - apiGroups: [swarmrun.dev]
    resources: [swarmruns]
    verbs: {{ concat (list "get" "list" "watch") $more | toJson }}
{{- end }}
