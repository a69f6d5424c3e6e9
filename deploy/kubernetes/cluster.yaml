# A cluster for the Dask operator. See docs/operations.md, also for what the operator cannot do over TLS.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: lsss-dask
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - name: certs
          secret: {secretName: lsss-dask-certs, defaultMode: 0440}
        - name: data
          persistentVolumeClaim: {claimName: lsss-dask-data}
        - name: tmp
          emptyDir: {}
      containers:
        - name: scheduler
          image: &image IMAGE
          # Dask's HTTP servers ask for no certificate, and start even with --no-dashboard.
          args: [dask, scheduler, "--host=tls://0.0.0.0:8786", "--dashboard-address=127.0.0.1:8787"]
          envFrom: &storage
            - secretRef: {name: lsss-dask-storage, optional: true}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: certs, mountPath: /certs, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: lsss-dask
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      volumes: *volumes
      containers:
        - name: worker
          image: *image
          # Dask takes its threads and its memory limit from the container's limits.
          args: [dask, worker, "--dashboard-address=127.0.0.1:0"]
          envFrom: *storage
          env:
            # Left to itself, the operator sets a tcp:// address here.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://lsss-dask-scheduler:8786"}
          resources:
            limits: {cpu: "4", memory: 8Gi}
          securityContext: *container-security
          volumeMounts: *mounts
