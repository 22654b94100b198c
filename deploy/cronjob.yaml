# Every night, refresh the study on the volume claim jostle-study. Set the image first.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: jostle-refresh
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # An alarm fails the job. A second try would find nothing new, succeed, and so hide it.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          securityContext: {fsGroup: 1000}
          containers:
            - name: refresh
              image: jostle:0.2.0
              args: [jostle, refresh, /study/study.toml]
              envFrom:
                - secretRef: {name: jostle-store, optional: true}
              resources:
                requests: {cpu: "2", memory: 2Gi}
              volumeMounts:
                - {name: study, mountPath: /study}
          volumes:
            - name: study
              persistentVolumeClaim: {claimName: jostle-study}
