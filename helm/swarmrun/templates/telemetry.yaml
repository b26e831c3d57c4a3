{{- define "swarmrun.telemetryMetadata" -}}
{{- $root := first . -}}
name: {{ $root.Release.Name }}
namespace: {{ $root.Release.Namespace }}
labels: {{- merge (include "swarmrun.labels" $root | fromYaml) (last .) | toYaml | nindent 2 }}
{{- end }}
{{- if and .Values.telemetry.metrics .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "swarmrun.telemetryMetadata" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  namespaceSelector: {{ ternary (dict "any" true) (dict "matchNames" .Values.namespaces) (empty .Values.namespaces) | toJson }}
  selector:
    matchLabels: {app.kubernetes.io/component: monitor}
    matchExpressions:
      - {key: swarmrun.dev/run, operator: Exists}
  podMetricsEndpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.telemetry.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "swarmrun.telemetryMetadata" (list . .Values.telemetry.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.telemetry.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "swarmrun.telemetryMetadata" (list . .Values.telemetry.dashboard.labels) | nindent 2 }}
data:
  swarmrun.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
