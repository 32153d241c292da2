# Posts every alert to a webhook, in the form that Slack and Mattermost take. `shiwake deploy --webhook URL`
# registers it, and fills in the block that holds the URL.
name: shiwake-alerts
description: A retrain was refused, a scheduled run failed, a dump was passed over, or its unknown share jumped.
trigger:
  type: event
  posture: Reactive
  expect: ["shiwake.alert.*"]
actions:
  - type: call-webhook
    block_document_id: null
    # The message may quote file names and classes, which must not be read as mentions or links.
    payload: >-
      {"text": {{ event.payload.message | replace("&", "&amp;") | replace("<", "&lt;") | replace(">", "&gt;") | tojson }},
      "event": {{ event.event | tojson }}, "subject": {{ event.resource.name | tojson }}}
