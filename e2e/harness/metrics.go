package harness

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// AwaitMetrics waits until a scrape has each of the lines. {NODE} stands for the agent's name.
func (a *Agent) AwaitMetrics(lines ...string) {
	a.T.Helper()
	Eventually(a.T, "the metrics of "+a.Name, func() error {
		r := a.Get("/v1/agent/metrics?format=prometheus")
		for _, line := range lines {
			name, _, _ := strings.Cut(line, "{")
			if line = strings.ReplaceAll(line, "{NODE}", a.Name); !strings.Contains(r.Body, "\n"+line+"\n") {
				return cmp.Or(r.Err, fmt.Errorf("%s is not among %q", line, regexp.MustCompile(`(?m)^`+name+`.*`).FindAllString(r.Body, -1)))
			}
		}
		return nil
	})
}
