repo:
  namespace: prong
  api: v2.0
