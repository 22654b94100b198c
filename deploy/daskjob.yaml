# One study on Kubernetes, through the Dask operator. Set the image, the URLs and the flags, then:
#
#   kubectl create secret generic jostle-store \
#       --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl apply -f deploy/daskjob.yaml
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: jostle
spec:
  job:
    spec:
      restartPolicy: Never
      containers:
        - name: client
          image: &image jostle:0.2.0
          args:
            - jostle
            - run
            - s3://example-bucket/cohort.parquet
            - -k
            - "4"
            - --out
            - s3://example-bucket/run.zarr
            - --scheduler
            - $(DASK_SCHEDULER_ADDRESS)
          env: &patience  # The operator starts this pod without waiting for the scheduler's.
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 600s}
          envFrom: &credentials
            - secretRef: {name: jostle-store}
  cluster:
    spec:
      worker:
        replicas: 8
        spec:
          containers:
            - name: worker
              image: *image
              # Without a limit of its own, Dask would share the memory among the node's cores.
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --no-dashboard,
                     --memory-limit, 2GiB]
              env: *patience
              envFrom: *credentials
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
      scheduler:
        spec:
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --no-dashboard]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
                periodSeconds: 2
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: jostle
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
            - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
---
# Whoever reaches a scheduler can run code, so only this job's pods and the operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jostle
spec:
  podSelector:
    matchLabels: &members
      dask.org/cluster-name: jostle
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: *members
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
