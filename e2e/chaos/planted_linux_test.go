//go:build root && soak

package chaos

import (
	"fmt"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

const plantVariable = "MUSTER_PLANTED_BUG"

// plant is a bug that a test build has in place of a line of muster.
type plant struct {
	file string
	// bug goes after the line, and runs only if plantVariable names the plant.
	after, bug string
	caughtBy   []string
}

var plants = map[string]plant{
	"stale read": {
		file:  "agent/cache/read.go",
		after: "func (c *Cache[V]) revalidate(ctx context.Context, e *entry[V], q Query[V], timeout time.Duration) (*Reply[V], error) {",
		bug: `c.mu.Lock()
			held := e.reply
			c.mu.Unlock()
			if held != nil && time.Since(held.At) < time.Second {
				return held, nil
			}`,
		caughtBy: []string{checkerKV},
	},
	"double claim": {
		file:     "server/claims/request.go",
		after:    "func (p *pass) seek(r *Request) error {",
		bug:      `r.Selectors = []structs.GameSelector{{Fleet: r.Fleet, Allocated: true}, {Fleet: r.Fleet}}`,
		caughtBy: []string{checkerClaims, checkerMatches},
	},
	"signal to a held container": {
		file:  "agent/node/keeper/stop_linux.go",
		after: "stop = c.game.obey(in.Orders)",
		bug: `if stop == nil && in.Orders.Drain != nil {
				stop = &structs.StopOrder{Grace: structs.Hour}
			}`,
		caughtBy: []string{checkerHeld},
	},
}

// buildPlanted lays the bugs over the source, which stays as it is.
func buildPlanted(t *testing.T) (binary string) {
	overlay := Overlay{}
	for name, p := range plants {
		overlay.Replace(t, p.file, "import (", "import (\nplantos \"os\"")
		overlay.Replace(t, p.file, p.after, fmt.Sprintf("%s\nif plantos.Getenv(%q) == %q {\n%s\n}", p.after, plantVariable, name, p.bug))
	}
	return overlay.Build(t)
}

func TestChaosCheckersCatchPlantedBugs(t *testing.T) {
	t.Parallel()
	binary, seed := buildPlanted(t), TestSeed(t)
	for name, p := range plants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var r chaosRun
			r.run(t, seed, 4, WithBinary(binary), WithEnv(plantVariable+"="+name))
			for _, checker := range p.caughtBy {
				if f := r.findings[checker]; len(f.Violations) == 0 {
					t.Errorf("%s: nothing was found in %d cases", checker, f.Checked)
				} else {
					t.Logf("%s: %d violations, such as: %s", checker, len(f.Violations), f.Violations[0])
				}
			}
		})
	}
}
