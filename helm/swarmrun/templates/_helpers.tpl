{{- define "swarmrun.operatorName" -}}
{{ .Release.Name | trunc 54 | trimSuffix "-" }}-operator
{{- end }}

{{- define "swarmrun.selector" -}}
app.kubernetes.io/name: swarmrun
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "swarmrun.labels" -}}
{{ include "swarmrun.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a list: the image's values, and the chart. */}}
{{- define "swarmrun.image" -}}
{{ (first .).repository }}:{{ (first .).tag | default (last .).AppVersion }}
{{- end }}
