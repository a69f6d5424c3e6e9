# Only the cluster's own pods may connect to it. `kubectl port-forward` is not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lsss-dask
spec:
  podSelector: &members
    matchLabels:
      dask.org/cluster-name: lsss-dask
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *members
