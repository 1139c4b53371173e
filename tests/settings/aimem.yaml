# Every key that AIMem documents, and none at byheart's default.
database: sqlite
sqlite:
  database_path: data/team.db
  max_connections: 10
  max_idle_connections: 5
  connection_max_lifetime: 60
redis: {host: "localhost:6379", password: "", db: 0, pool_size: 10}
memory:
  max_session_size: 5MB
  chunk_size: 512
  max_chunks_per_query: 3
  ttl_default: 1h30m
embedding:
  model: sentence-transformers/all-MiniLM-L6-v2
  cache_size: 1000
  batch_size: 32
performance:
  compression_enabled: true
  async_processing: true
  cache_embeddings: true
  enable_metrics: true
  metrics_interval: 30s
session_manager:
  enable_auto_detection: false
  enable_legacy_migration: false
  default_session_type: debug
  session_cache_size: 100
  session_timeout: 2h
  max_sessions_per_project: 4
  enable_session_hierarchy: false
  auto_cleanup_inactive: false
  inactive_threshold: 48h
project_detector:
  enable_caching: false
  cache_timeout: 10m
  max_cache_size: 5
  deep_scan_enabled: false
  git_detection_enabled: false
  workspace_detection_enabled: false
  language_detection_enabled: false
  custom_workspace_markers: [WORKSPACE]
  ignore_patterns:
    - third_party
    - "*.gen.go"
mcp: {server_name: AIMem, version: 2.0.0, description: free text}
