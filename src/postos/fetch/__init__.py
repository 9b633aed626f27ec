"""Publishers' origins, guarded HTTP, the raw cache and the API lane."""
