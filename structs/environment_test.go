package structs

import (
	"slices"
	"testing"
)

func TestLaunch(t *testing.T) {
	c := Identity{ID: "web-a", Node: "n1", Address: "127.0.0.1", Index: 3, Lease: Lease{Ports: []LeasedPort{{Name: "admin-ui", Number: 9000}}}}
	env := map[string]string{"PATH": "/opt:$(PATH)", "RAW": "$$(MUSTER_NODE)"}
	for arg, want := range map[string]string{
		"$(MUSTER_ADDRESS):$(MUSTER_PORT_ADMIN_UI)": "127.0.0.1:9000",

		"$(PATH)":          "/opt:/bin",
		"$(RAW)":           "$(MUSTER_NODE)",
		"$$(MUSTER_INDEX)": "$(MUSTER_INDEX)",
		"$(date) $PATH $$": "$(date) $PATH $$",
		"$(MUSTER_INDEX":   "$(MUSTER_INDEX",
	} {
		argv, vars := (&Template{Command: []string{arg}, Env: env}).Launch(c, map[string]string{"PATH": "/bin"})
		if !slices.Equal(argv, []string{want}) {
			t.Errorf("%q became %q, want %q", arg, argv, want)
		}
		if !slices.Equal(vars, []string{
			"MUSTER_ADDRESS=127.0.0.1", "MUSTER_CONTAINER_ID=web-a", "MUSTER_HOSTPORT_ADMIN_UI=127.0.0.1:9000", "MUSTER_INDEX=3", "MUSTER_NODE=n1",
			"MUSTER_PORT_ADMIN_UI=9000", "PATH=/opt:/bin", "RAW=$(MUSTER_NODE)",
		}) {
			t.Errorf("the environment is %q", vars)
		}
	}
}
