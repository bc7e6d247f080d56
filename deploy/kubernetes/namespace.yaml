apiVersion: v1
kind: Namespace
metadata:
  name: hylord
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Pods of this namespace accept connections only from each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: private
  namespace: hylord
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
