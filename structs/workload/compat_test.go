package workload

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/structs"
)

func settingNames(within string, outlines []Outline) (names []string) {
	for _, o := range outlines {
		names = slices.Concat(names, []string{within + o.Name}, settingNames(within+o.Name+".", o.Inner))
	}
	return names
}

// A setting's name in a file need not be the one under which it is stored.
func TestCompatibleSettings(t *testing.T) {
	compat.Baseline(t, "settings", slices.Concat(
		settingNames("fleet ", KindOutline(structs.Fleet)), settingNames("job ", KindOutline(structs.Job)), settingNames("queue ", QueueOutline())))
}

func TestCompatibleEnvironment(t *testing.T) {
	template := structs.Template{Gang: true, Policies: []string{"any"}}
	_, env := template.Launch(structs.Identity{Peers: "127.0.0.1:1", Lease: structs.Lease{
		Ports: []structs.LeasedPort{{Name: "name"}}, Devices: structs.Devices{structs.GPU: {"0"}},
	}}, nil)
	names := []string{structs.EnvHTTPAddress, structs.EnvGRPCAddress, structs.EnvExitCode} // a node adds these
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	compat.Baseline(t, "environment", names)
}
