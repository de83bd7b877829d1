rules:
  - {apiGroups: [""], resources: [pods, endpoints], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, delete]}
