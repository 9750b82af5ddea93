apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: foxhunt-rt
spec:
  entrypoint: main
  serviceAccountName: foxhunt-rt  # of rbac.yaml
  arguments:
    parameters:
      - name: image
        description: Where you pushed the image of deploy/Dockerfile.
        value: foxhunt-rt
      - name: task
        value: smoke
        enum: [smoke, study]
      - name: arm
        description: Of the smoke. A study runs both.
        value: bridge
        enum: [baseline, bridge]
      - name: epochs
        value: "3"
      - name: seeds
        description: Of a study.
        value: "16"
      - name: cost-bps
        description: Of a study.
        value: "1"
      - name: claim
        description: A PersistentVolumeClaim, which holds a study's data and receives its results.
        value: foxhunt-rt
      - name: data
        description: A file or a folder in the claim.
        value: data
      - name: gpu-pool
        description: The nodes' value of the label nvidia.com/gpu.product.
        value: NVIDIA-L40S
  nodeSelector:
    nvidia.com/gpu.product: "{{workflow.parameters.gpu-pool}}"
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}

  # Parameters reach the command as arguments, and never through a shell.
  templates:
    - name: main
      steps:
        - - name: smoke
            template: smoke
            when: "'{{workflow.parameters.task}}' == 'smoke'"
          - name: study
            template: study
            when: "'{{workflow.parameters.task}}' == 'study'"

    - name: smoke
      container:
        image: "{{workflow.parameters.image}}"
        command: [foxhunt-rt, smoke, --device=cuda]
        args:
          - "--epochs={{workflow.parameters.epochs}}"
          - "--set=bridge={{=workflow.parameters.arm == 'bridge' ? 'on' : 'off'}}"
        resources:
          limits: {nvidia.com/gpu: 1}

    - name: study
      # After an eviction, a kill or a GPU fault, a new pod goes on with the unfinished jobs.
      # Status 2 is bad input, which another try would not cure.
      retryStrategy:
        limit: "3"
        retryPolicy: Always
        expression: lastRetry.exitCode != "2"
      volumes:
        - name: claim
          persistentVolumeClaim: {claimName: "{{workflow.parameters.claim}}"}
      container:
        image: "{{workflow.parameters.image}}"
        command: [foxhunt-rt, study, --resume, --device=cuda]
        args:
          - "/claim/{{workflow.parameters.data}}"
          - "--out=/claim/studies/{{workflow.name}}"
          - "--epochs={{workflow.parameters.epochs}}"
          - "--seeds={{workflow.parameters.seeds}}"
          - "--set=cost_bps={{workflow.parameters.cost-bps}}"
        volumeMounts:
          - {name: claim, mountPath: /claim}
        resources:
          limits: {nvidia.com/gpu: 1}
