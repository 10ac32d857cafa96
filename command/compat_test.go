package command

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	"github.com/muster-cluster/muster/compat"
)

func TestCompatibleCommandsAndFlags(t *testing.T) {
	var offered []string
	for _, cmd := range public() {
		offered = append(offered, cmd.name)
		in, _ := inspect(&cmd)
		in.flags.VisitAll(func(f *flag.Flag) {
			line := cmd.name + " -" + f.Name
			if toggle, ok := f.Value.(interface{ IsBoolFlag() bool }); !ok || !toggle.IsBoolFlag() {
				line += " VALUE"
			}
			offered = append(offered, line)
		})
	}
	compat.Baseline(t, "commands", offered)
}

// parameterName is of no concern to a route's callers.
var parameterName = regexp.MustCompile(`\{\w+`)

func TestCompatibleRoutes(t *testing.T) {
	var offered []string
	for _, pattern := range httpapi.Patterns() {
		if strings.Contains(pattern, " ") { // one without a method only says what muster lacks
			offered = append(offered, parameterName.ReplaceAllString(pattern, "{"))
		}
	}
	compat.Baseline(t, "routes", offered)
}
