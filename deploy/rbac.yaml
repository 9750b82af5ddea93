# Argo's executor reports each step's outcome under the pod's own account, and needs no more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: foxhunt-rt
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: foxhunt-rt
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: foxhunt-rt
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: foxhunt-rt}
subjects:
  - {kind: ServiceAccount, name: foxhunt-rt}
