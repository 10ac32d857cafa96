package manual

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	_ "github.com/muster-cluster/muster/agent"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/internal/manualtest"
)

var (
	scrapedMetric   = regexp.MustCompile(`(?m)^# HELP (muster_\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)`)
	scrapedLabel    = regexp.MustCompile(`[{,](\w+)="`)
	declaredCounter = regexp.MustCompile(`fqName: "(muster_\w+_total)", help: "(.*?)",.* variableLabels: \{(.*)\}\}`)
)

// The metrics are those that a running server gives, and the counters that show only once they have counted.
func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	rows := map[string][]string{}
	for _, family := range scrapedMetric.FindAllStringSubmatch(StartDev(t).Get("/v1/agent/metrics?format=prometheus").Body, -1) {
		var labels []string
		for _, label := range scrapedLabel.FindAllStringSubmatch(family[4], -1) {
			if label[1] != "le" {
				labels = append(labels, label[1])
			}
		}
		rows[family[1]] = []string{family[3], strings.Join(labels, ", "), family[2]}
	}
	declared := make(chan *prometheus.Desc)
	go func() {
		defer close(declared)
		prometheus.DefaultRegisterer.(prometheus.Collector).Describe(declared)
	}()
	for desc := range declared {
		if counter := declaredCounter.FindStringSubmatch(desc.String()); counter != nil {
			rows[counter[1]] = []string{"counter", strings.ReplaceAll(counter[3], ",", ", "), counter[2]}
		}
	}
	page := manualtest.New("Metrics reference", "`GET /v1/agent/metrics?format=prometheus` gives these, with Go's and the process's own. "+
		"Those of Raft, the scheduler and the\ncluster's state are only on servers. See also [operations](operations.md).")
	page.Table("Metric", "Type", "Labels", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		page.Row(append([]string{manualtest.Code(name)}, rows[name]...)...)
	}
	page.Check(t, "metrics-reference.md")
}
