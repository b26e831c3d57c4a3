{{- /* RBAC cannot tell one field from another, so the API server checks who writes a decision. */}}
{{- with .Values.approval.groups }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $.Release.Name }}-approval
  labels: {{- include "swarmrun.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [swarmrun.dev]
        apiVersions: ["*"]
        resources: [swarmruns]
        operations: [CREATE, UPDATE]
  variables:
    - name: isApprover
      expression: {{ printf "request.userInfo.groups.exists(group, group in %s)" (toJson .) | quote }}
    - name: decides
      expression: >-
        has(object.spec.approval.decision) && (oldObject == null || !has(oldObject.spec.approval.decision)
        || object.spec.approval.decision != oldObject.spec.approval.decision)
    - name: waives
      expression: oldObject != null && oldObject.spec.approval.required && !object.spec.approval.required
  validations:
    - expression: variables.isApprover || !(variables.decides || variables.waives)
      reason: Forbidden
      message: {{ printf "only %s may decide on a run, or turn approval.required off" (join ", " .) | quote }}
    # The approver's role has patch, which would otherwise let it edit anything.
    - expression: >-
        !variables.isApprover || oldObject == null
        || (dyn(object.spec).all(field, field == 'approval'
              || (field in dyn(oldObject.spec) && dyn(object.spec)[field] == dyn(oldObject.spec)[field]))
            && size(dyn(object.spec)) == size(dyn(oldObject.spec)))
        || authorizer.requestResource.check('update').allowed()
      reason: Forbidden
      message: an approver who is not also an editor may change only spec.approval
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $.Release.Name }}-approval
  labels: {{- include "swarmrun.labels" $ | nindent 4 }}
spec:
  policyName: {{ $.Release.Name }}-approval
  validationActions: [Deny]
{{- end }}
