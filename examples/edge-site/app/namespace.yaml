# The files in this folder are plain manifests: kubectl could apply them too.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
