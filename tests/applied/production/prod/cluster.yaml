extends: ../base.yaml
name: prod
pools:
  spot: {limits: {cpu: 500}}
outputs:
  web_role: {$stack: roles.web.name}
  web_revision: {$tf: helm_release.charts_web.metadata.revision}
