# OURS becomes the matchers for this release's series. Zones move between replicas, so each rule aggregates.
- alert: ZonewrightDown
  expr: absent(zonewright_build_info{OURS})
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: No zonewright pod is being scraped
    description: DNS keeps its records, but no longer follows the cluster. Look at the pods' events and logs.
- alert: ZonewrightZoneDown
  expr: max by (namespace, service, zone) (zonewright_zone_up{OURS}) == 0
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: The zone {{ $labels.zone }} cannot be read or written
    description: Its records stay as they are. The log has the provider's own words.
- alert: ZonewrightDeletesHeld
  expr: max by (namespace, service, zone) (zonewright_zone_braked_deletes{OURS}) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: The deletion brake holds {{ $value }} names in {{ $labels.zone }}
    description: If they should go, approve the digest in the log. If not, restore the objects or the filter that asked for them.
- alert: ZonewrightNamesFailing
  expr: max by (namespace, service, reason) (zonewright_names{OURS,reason!~"Programmed|Pending|ProviderUnavailable|Stale|NotApplicable"}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "Hostnames are not published: {{ $labels.reason }}"
    description: These need a person. The log, and each DNSRecord's status under the operator, say which and why.
- alert: ZonewrightNamesWaiting
  expr: max by (namespace, service, reason) (zonewright_names{OURS,reason=~"Pending|ProviderUnavailable|Stale"}) > 0
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: Hostnames have been {{ $labels.reason }} for an hour
    description: A Stale name keeps its last records because its object has no address or cannot be read.
- alert: ZonewrightNoLeader
  expr: max by (namespace, service) (zonewright_leader{OURS}) == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No replica of the operator leads
    description: Check that the pods reach the API server and may list, create and update Leases.
- alert: ZonewrightZonesUnheld
  expr: max by (namespace, service) (zonewright_zones{OURS}) - max by (namespace, service) (zonewright_zones_held{OURS}) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: No replica holds {{ $value }} of the zones
    description: Nothing is written to them. Check that every pod is scraped, and reaches the API server.
- alert: ZonewrightSecretAbsent
  expr: max by (namespace, service, exported_namespace, provider, secret) (zonewright_provider_secret_absent{OURS}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The DNSProvider {{ $labels.exported_namespace }}/{{ $labels.provider }} lacks its Secret {{ $labels.secret }}
    description: Its zones wait until the Secret exists.

- alert: ZonewrightDomainExpiring
  expr: max by (namespace, service, exported_namespace, domain) (zonewright_domain_expiry_timestamp_seconds{OURS}) - time() < 30 * 86400
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: The registration of the Domain {{ $labels.exported_namespace }}/{{ $labels.domain }} ends within 30 days
    description: Have its owner renew it at the registrar that its status names.
