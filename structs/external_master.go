package structs

// In a master's requests, Attempt is that of the caller's secret. A caller may leave
// it out, and the leader sets it; one that names another attempt is refused.

// Want names the ResourceRequests that describe the same containers. The lowest Priority is served first.
type Want struct {
	Priority  int   `codec:"priority,omitempty"`
	RequestID int64 `codec:"request_id,omitempty"`
}
