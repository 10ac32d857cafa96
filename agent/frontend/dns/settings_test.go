package dns

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestServiceTTL(t *testing.T) {
	s := Settings{ServiceTTL: map[string]time.Duration{"*": 1, "db*": 2, "db-main*": 3, "DB-main": 4, "db-off": 0}}.withDefaults()
	for service, want := range map[string]time.Duration{"web": 1, "d": 1, "db": 2, "db-main2": 3, "db-main": 4, "db-off": 0} {
		if got := s.ttlOf(service); got != want {
			t.Errorf("ttlOf(%q) = %d, want %d", service, got, want)
		}
	}
}

func TestRecursorPorts(t *testing.T) {
	s := Settings{Recursors: []string{"192.0.2.1", "192.0.2.1:5353", "2001:db8::1", "[2001:db8::1]", "[2001:db8::1]:54", "ns.example.test"}}
	want := []string{"192.0.2.1:53", "192.0.2.1:5353", "[2001:db8::1]:53", "[2001:db8::1]:53", "[2001:db8::1]:54", "ns.example.test:53"}
	if got, err := s.withDefaults().Recursors, s.Validate(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestValidate(t *testing.T) {
	for want, s := range map[string]Settings{
		"node_ttl is -1s":         {NodeTTL: -time.Second},
		"service_ttl.web is":      {ServiceTTL: map[string]time.Duration{"web": 1 << 31 * time.Second}},
		"udp_answer_limit is -1":  {UDPAnswerLimit: -1},
		"a_record_limit is -1":    {ARecordLimit: -1},
		`alt_domain "a..b"`:       {AltDomain: "a..b"},
		`recursor ""`:             {Recursors: []string{""}},
		`recursor "192.0.2.1:0"`:  {Recursors: []string{"192.0.2.1:0"}},
		`recursor "udp://ns.test`: {Recursors: []string{"udp://ns.test"}},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Validate = %v, want an error with %q", err, want)
		}
	}
}
