package structs

import (
	"cmp"
	"slices"
)

// KVEntry is a key and its value.
type KVEntry struct {
	LockIndex uint64 `codec:"lock_index,omitempty"`
	Key       string `codec:"key"`
	Flags     uint64 `codec:"flags,omitempty"`
	Value     []byte `codec:"value,omitempty"`
	// Session holds the key's lock, if it is set. LockIndex counts the holders.
	Session string `codec:"session,omitempty" json:",omitempty"`
	RaftIndex
}

// Limits and defaults of sessions.
const (
	MinSessionTTL    = 10 * Second
	MaxSessionTTL    = 24 * Hour
	DefaultLockDelay = 15 * Second
	MaxLockDelay     = Minute
	MaxSessionChecks = 128
)

// SessionBehavior is what becomes of a session's keys when it ends.
type SessionBehavior string

// The behaviours.
const (
	ReleaseKeys SessionBehavior = "release"
	DeleteKeys  SessionBehavior = "delete"
)

// Session holds locks for as long as its node, its checks and its TTL last.
type Session struct {
	ID   string `codec:"id"`
	Name string `codec:"name,omitempty"`
	Node string `codec:"node"`
	// LockDelay is how long its keys cannot be acquired once it has ended. At most MaxLockDelay counts.
	LockDelay Duration        `codec:"lock_delay,omitempty"`
	Behavior  SessionBehavior `codec:"behavior"`
	// TTL is kept as it was written, since clients compare it.
	TTL string `codec:"ttl,omitempty"`
	// The three lists of checks mean the same. Clients expect each back as they sent it.
	NodeChecks    []string       `codec:"node_checks,omitempty"`
	ServiceChecks []SessionCheck `codec:"service_checks,omitempty"`
	Checks        []string       `codec:"checks,omitempty" json:",omitempty"`
	RaftIndex
}

// SessionCheck names a service's check.
type SessionCheck struct {
	ID        string `codec:"id"`
	Namespace string `codec:"namespace,omitempty"`
}

// CheckIDs returns all the checks that the session depends on.
func (s *Session) CheckIDs() []string {
	ids := slices.Concat(s.NodeChecks, s.Checks)
	for _, check := range s.ServiceChecks {
		ids = append(ids, check.ID)
	}
	return ids
}

// Lifetime is how long the session lasts without renewal, or 0 if for ever. It is
// twice the TTL, as in Consul, whose clients allow for that.
func (s *Session) Lifetime() Duration {
	ttl, _ := ParseDuration(s.TTL) // Normalize has refused all that fails but ""
	return 2 * ttl
}

// Normalize fills in the defaults and checks the result. Patroni looks for "Invalid Session TTL".
func (s *Session) Normalize() error {
	s.Behavior = cmp.Or(s.Behavior, ReleaseKeys)
	switch ttl, err := ParseDuration(cmp.Or(s.TTL, "0")); {
	case err != nil:
		return Errorf(Invalid, "Invalid Session TTL: %v", err)
	case ttl != 0 && (ttl < MinSessionTTL || ttl > MaxSessionTTL):
		return Errorf(Invalid, "Invalid Session TTL '%d', must be between [%v=%v]", ttl, MinSessionTTL, MaxSessionTTL)
	case s.Behavior != ReleaseKeys && s.Behavior != DeleteKeys:
		return Errorf(Invalid, "Invalid Behavior setting %q; use %q or %q", s.Behavior, ReleaseKeys, DeleteKeys)
	case s.LockDelay < 0:
		return Errorf(Invalid, "LockDelay %v is negative; use 0 for none", s.LockDelay)
	case len(s.Name) > MaxNameBytes:
		return Errorf(Invalid, "session name is %d bytes long; the limit is %d", len(s.Name), MaxNameBytes)
	case len(s.CheckIDs()) > MaxSessionChecks:
		return Errorf(Invalid, "session has %d checks; the limit is %d", len(s.CheckIDs()), MaxSessionChecks)
	}
	for _, check := range s.ServiceChecks {
		if err := (Tenancy{Namespace: check.Namespace}).Validate(); err != nil {
			return err
		}
	}
	return ValidateName("node", s.Node)
}
