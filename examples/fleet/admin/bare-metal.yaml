# This admin cluster was built with bmctl. `enroll` brings it under the API, and removing this file only unenrolls it.
apiVersion: gkeonprem.googleapis.com/v1
kind: BareMetalAdminCluster
metadata:
  name: depots-admin
enroll:
  membership: projects/acme-edge/locations/us-west1/memberships/depots-admin
