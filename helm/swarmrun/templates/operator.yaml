apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "swarmrun.operatorName" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "swarmrun.labels" . | nindent 4 }}
spec:
  # Never two at once. Runs go on while there is none.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "swarmrun.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "swarmrun.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "swarmrun.operatorName" . }}
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "swarmrun.image" (list .Values.operator.image .Chart) | quote }}
          command: [python, -m, swarmrun_operator]
          args:
            - --agent-image={{ include "swarmrun.image" (list .Values.agent.image .Chart) }}
            - --redis-image={{ include "swarmrun.image" (list .Values.redis.image .Chart) }}
          ports:
            - {name: health, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 180
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            periodSeconds: 20
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
