apiVersion: v1
kind: Namespace
metadata:
  name: shiwake
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# Nothing here speaks TLS, and Ray's metrics ask for no token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-from-this-namespace}
spec:
  podSelector: {}
  ingress: [{from: [{podSelector: {}}]}]
