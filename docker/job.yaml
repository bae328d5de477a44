# Fits a forest on one GPU. Set the image, the claim and the arguments; then: kubectl create -f job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: gpuclassic-
spec:
  backoffLimit: 2
  podFailurePolicy:
    rules:
      # Usage, bad data and lack of memory would recur. A lost GPU, which is 4, may not.
      - action: FailJob
        onExitCodes: {containerName: gpuclassic, operator: In, values: [2, 3, 5]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gpuclassic
          image: registry.example.com/gpuclassic:0.1.0-cuda
          args: [fit, forest, train.csv, --target, label, -o, model.gcm]
          resources:
            requests: {cpu: "2", memory: 16Gi}
            limits: {memory: 16Gi, nvidia.com/gpu: 1}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: gpuclassic-data}
        - name: scratch
          emptyDir: {}
