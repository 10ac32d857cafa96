package workload

import (
	"strings"
	"testing"
)

func TestGameSettingsAreRefusedByName(t *testing.T) {
	for settings, want := range map[string]string{
		`sdk = "unity"`:                                               `sdk: "unity" is neither`,
		`readiness_gates = ["muster/ready"]`:                          "keeps for its own",
		"readiness_gates = [\"a\"]\ndeletable_gates = [\"a\"]":        `deletable_gates: "a" is already`,
		`counter "seats" { count = 1001 }`:                            "outside 0 to 1000",
		`list "maps" { values = ["a", "a"] }`:                         "has a value twice",
		`health {}`:                                                   "heartbeats come through an SDK",
		"sdk = \"agones\"\nhealth { period = \"1ms\" }":               "health: period: 1ms is outside",
		`claim_ttl = "-1s"`:                                           "claim_ttl: -1s is outside",
		"sdk = \"agones\"\nenv = { AGONES_SDK_GRPC_PORT = \"9357\" }": "is set by muster",
	} {
		_, err := Parse("a.hcl", []byte("fleet \"arena\" {\ncommand = [\"arena\"]\n"+settings+"\n}"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
