# A valid object of each kind, for the sweep. The key is the kind, or "apiVersion kind" where versions differ.
#   name       its name, where the kind dictates one. $ID is unique, and $NAMESPACE is the sweep's.
#   object     its fields
#   stored     what the server keeps of those, if that is not the same
#   converted  the same, once it has been carried to the version that Kubernetes 1.34 serves
#   status     a status to give it
#   reply      for a review, which is not stored, part of the answer
#   from_live  the server fills in fields that cannot change, so a replace must start from the live object

APIService:
  name: v1.$ID.example.com
  object: {spec: {group: $ID.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10}}
  status: &condition {conditions: [{type: Swept, status: "True"}]}
AuditSink:
  object: {spec: {policy: {level: None}, webhook: {clientConfig: &hook {service: {namespace: default, name: hook}}}}}
CSIDriver:
  object: {spec: {attachRequired: false}}
CSINode:
  object: {spec: {drivers: [{name: disk.example.com, nodeID: node-1}]}}
CertificateSigningRequest:
  object:
    spec:
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlITE1ITUNBUUF3RVRFUE1BMEdBMVVFQXd3R2MyRnRjR3hsTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowRApBUWNEUWdBRXl2MjkxcHFLWGN4ZW5XNnlYQ0JxUENjT2Q1NnBMVzJ6dzIyaDhMZzErN0Q5SHlGMlNMZ28zaEp6ClRQRncycTI3bWVzMFVoK29MdkdpYmUwc0NHTkFSNkFBTUFvR0NDcUdTTTQ5QkFNQ0EwZ0FNRVVDSUJKenVFWXMKVC92cUtSRTN3MDRsZmk4UTEzMnAwMUcwd21XbkR6UUE3K2dSQWlFQXhodWhISTlNNklIVzQxZXBXaHg2bFpnYwp4TW0zVWd5d21aV1J4eWkwRHFNPQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
      signerName: example.com/sweep
  stored: {spec: {usages: [digital signature, key encipherment]}}
  status:
    certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJlVENDQVIrZ0F3SUJBZ0lVZWk1endGSjNiYzJkcGhYcGxXODFicjdNVlZNd0NnWUlLb1pJemowRUF3SXcKRVRFUE1BMEdBMVVFQXd3R2MyRnRjR3hsTUNBWERUSTJNVEl5TlRFMk5UUTFORm9ZRHpJeE1qWXhNakF4TVRZMQpORFUwV2pBUk1ROHdEUVlEVlFRRERBWnpZVzF3YkdVd1dUQVRCZ2NxaGtqT1BRSUJCZ2dxaGtqT1BRTUJCd05DCkFBU21jM2c3ZTVmNVVUekxnY3pFOVE1cWNIK29CT0hPd0dwRms4MGIzZzdWejdwYXoycmtydXo5dkJxc09idG4Kbnkzak5ubjM4ZDE3cStIaHUyQjBBWGFQbzFNd1VUQWRCZ05WSFE0RUZnUVVXRXJKc09IclFFckZ6em1FOTJlRgpqckVpalVBd0h3WURWUjBqQkJnd0ZvQVVXRXJKc09IclFFckZ6em1FOTJlRmpyRWlqVUF3RHdZRFZSMFRBUUgvCkJBVXdBd0VCL3pBS0JnZ3Foa2pPUFFRREFnTklBREJGQWlCcDh0NnlVN0tlQU85djRsYnhySFd4RCt2VVA5djUKWTlNKzI0MVQ2ZE81d1FJaEFPcll3YTdTaFQrZjR5TUhBY0ZjTUdOZ0dIbXNVNVJ6TDBnelJnUlkvUFZiCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
ClusterRole: &role
  object: {rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]}
ClusterRoleBinding: &binding
  object:
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
    subjects: [{kind: Group, name: readers}]
ConfigMap:
  object: {data: {list: "a,b;c"}, binaryData: {byte: AA==}}
ControllerRevision:
  object: {revision: 3, data: {size: 1}}
CronJob:
  object:
    spec:
      schedule: 0,30 * * * *
      jobTemplate: {spec: {template: &once {spec: {restartPolicy: Never, containers: &containers [{name: web, image: "web:1"}]}}}}
  status: {lastScheduleTime: "2020-01-01T00:00:00Z"}
CustomResourceDefinition:
  name: cacti.$ID.example.com
  object: {spec: {group: $ID.example.com, version: v1, names: {kind: Cactus, plural: cacti}}}
  converted: {spec: {scope: Namespaced, versions: [{name: v1, served: true}]}}
  status: {storedVersions: [v1], acceptedNames: {kind: Cactus, plural: cacti}, conditions: [{type: Swept, status: "True"}]}
DaemonSet:
  object: &workload
    spec:
      selector: {matchLabels: {app: web}}
      template: &template {metadata: {labels: {app: web}}, spec: {containers: *containers}}
  status: {numberReady: 2}
Deployment: &replicated
  object: *workload
  status: {replicas: 2}
Endpoints:
  object: {subsets: [{addresses: [{ip: 10.0.0.1}], ports: [{port: 80}]}]}
Event:
  object: {involvedObject: &pod {kind: Pod, namespace: $NAMESPACE, name: web}, message: "one; two, three", count: 2}
events.k8s.io/v1beta1 Event:
  object:
    {regarding: *pod, eventTime: "2020-01-01T00:00:00.000000Z", type: Normal, reason: Swept, action: Sweep,
     reportingController: example.com/sweep, reportingInstance: one}
HorizontalPodAutoscaler:
  object: {spec: {maxReplicas: 3, scaleTargetRef: &web {apiVersion: apps/v1, kind: Deployment, name: web}}}
  status: {currentReplicas: 2}
autoscaling/v2beta1 HorizontalPodAutoscaler:
  object: {spec: {maxReplicas: 3, scaleTargetRef: *web, metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 60}}]}}
  converted: {spec: {metrics: [{resource: {target: {averageUtilization: 60}}}]}}
  status: {currentReplicas: 2}
Ingress:
  object: {spec: {rules: [{http: {paths: [{path: /, backend: {serviceName: web, servicePort: 80}}]}}]}}
  converted: {spec: {rules: [{http: {paths: [{backend: {service: {name: web, port: {number: 80}}}}]}}]}}
  status: &balanced {loadBalancer: {ingress: [{ip: 10.0.0.2}]}}
Job:
  object: {spec: {template: *once}}
  status: {active: 1}
  from_live: true
Lease:
  object: {spec: {holderIdentity: sweep}}
LimitRange:
  object: {spec: {limits: [{type: Container, max: {cpu: "2"}}]}}
LocalSubjectAccessReview:
  object: {spec: {groups: &masters ["system:masters"], resourceAttributes: &get {namespace: $NAMESPACE, verb: get, resource: pods}}}
  reply: &allowed {status: {allowed: true}}
authorization.k8s.io/v1beta1 LocalSubjectAccessReview: &old-review
  object: {spec: {group: *masters, resourceAttributes: *get}}
  reply: *allowed
MutatingWebhookConfiguration: &webhooks
  object: {webhooks: [{name: a.example.com, sideEffects: None, clientConfig: *hook}]}
  stored: {webhooks: [{name: a.example.com, failurePolicy: Ignore}]}
Namespace:
  object: {spec: {finalizers: [kubernetes]}}
  status: *condition
NetworkPolicy:
  object: {spec: {podSelector: {matchLabels: {app: web}}}}
Node:
  object: {spec: {unschedulable: true}}
  status: {capacity: {cpu: "4"}}
PersistentVolume:
  object: {spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}
  status: {message: swept}
PersistentVolumeClaim:
  object: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  status: {capacity: {storage: 2Gi}}
Pod:
  object: {spec: {containers: *containers}}
  status: {message: swept}
  from_live: true
PodDisruptionBudget:
  object: {spec: {minAvailable: 50%, selector: {matchLabels: {app: other}}}}
  status: {currentHealthy: 2}
PodPreset:
  object: {spec: {selector: {matchLabels: {app: other}}, env: [{name: A, value: b}]}}
PodSecurityPolicy:
  object: {spec: {seLinux: &any {rule: RunAsAny}, runAsUser: *any, supplementalGroups: *any, fsGroup: *any}}
PodTemplate:
  object: {template: *template}
PriorityClass:
  object: {value: 1000, description: "first; then, the rest"}
ReplicaSet: *replicated
ReplicationController:
  object: {spec: {template: *template}}
  status: {replicas: 2}
ResourceQuota:
  object: {spec: {hard: {count/ferns.example.com: "1"}}}
  status: {hard: {count/ferns.example.com: "1"}}
Role: *role
RoleBinding: *binding
RuntimeClass:
  object: {handler: runsc}
node.k8s.io/v1alpha1 RuntimeClass:
  object: {spec: {runtimeHandler: runsc}}
  converted: {handler: runsc}
Secret:
  object: {stringData: {word: swept}}
  stored: {data: {word: c3dlcHQ=}}
SelfSubjectAccessReview:
  object: {spec: {resourceAttributes: *get}}
  reply: *allowed
SelfSubjectRulesReview:
  object: {spec: {namespace: $NAMESPACE}}
  reply: {status: {resourceRules: [{verbs: ["*"]}]}}
Service:
  object: {spec: {type: LoadBalancer, ports: [{port: 80}]}}
  status: *balanced
  from_live: true
ServiceAccount:
  object: {automountServiceAccountToken: false, imagePullSecrets: [{name: registry}]}
StatefulSet: *replicated
StorageClass:
  object: {provisioner: example.com/disk, reclaimPolicy: Retain, allowVolumeExpansion: true, mountOptions: [ro, noatime]}
SubjectAccessReview:
  object: {spec: {groups: *masters, resourceAttributes: *get}}
  reply: *allowed
authorization.k8s.io/v1beta1 SubjectAccessReview: *old-review
TokenReview:
  object: {spec: {token: $TOKEN}}
  reply: {status: {authenticated: true}}
ValidatingWebhookConfiguration: *webhooks
VolumeAttachment:
  object: {spec: {attacher: disk.example.com, nodeName: node-1, source: {persistentVolumeName: disk}}}
  status: {attached: true}
