package manual

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	_ "github.com/muster-cluster/muster/agent"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/internal/manualtest"
)

// constants finds the values of the module's constants, exported or not. It checks a package
// without its dependencies, and passes over the errors that follow.
type constants map[string]*types.Package

func (known constants) Import(name string) (*types.Package, error) {
	if known[name] != nil {
		return known[name], nil
	}
	var sources []string
	if dir, ours := strings.CutPrefix(name, ModulePath); ours {
		paths, _ := filepath.Glob(filepath.Join(ModuleRoot, dir, "*.go")) // the pattern is valid
		for _, file := range paths {
			if !strings.HasSuffix(file, "_test.go") && !strings.HasSuffix(file, ".pb.go") {
				sources = append(sources, ReadText(file))
			}
		}
	} else if name == "time" {
		sources = []string{"package time; type Duration int64; const Millisecond, Second, Minute, Hour Duration = 1e6, 1e9, 60e9, 3600e9"}
	}
	set, files := token.NewFileSet(), make([]*ast.File, len(sources))
	for i, source := range sources {
		files[i], _ = parser.ParseFile(set, "", source, parser.SkipObjectResolution) // the build has checked it
	}
	config := types.Config{Importer: known, IgnoreFuncBodies: true, Error: func(error) {}}
	known[name], _ = config.Check(name, set, files, nil)
	return known[name], nil
}

// value takes a name such as agent/frontend/dns.maxQueries.
func (known constants) value(name string) (int64, error) {
	pkg, _ := known.Import(ModulePath + strings.TrimSuffix(name, path.Ext(name)))
	if c, ok := pkg.Scope().Lookup(path.Ext(name)[1:]).(*types.Const); ok {
		if value, exact := constant.Int64Val(constant.ToInt(c.Val())); exact {
			return value, nil
		}
	}
	return 0, fmt.Errorf("there is no constant %s", name)
}

func TestThePageOfLimitsAgreesWithTheCode(t *testing.T) {
	t.Parallel()
	units := map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": int64(time.Millisecond), "s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour),
	}
	page, known := ReadText(filepath.Join(ModuleRoot, "website", "limits.md")), constants{}
	figures := regexp.MustCompile(`([\d,]+) ?([A-Za-z]*)<!--(\S+\.\w+)-->`).FindAllStringSubmatch(page, -1)
	if len(figures) == 0 || len(figures) != strings.Count(page, "<!--") {
		t.Errorf("%d of the page's %d comments follow a figure", len(figures), strings.Count(page, "<!--"))
	}
	for _, figure := range figures {
		shown, _ := strconv.ParseInt(strings.ReplaceAll(figure[1], ",", ""), 10, 64) // a failure shows as a difference
		if value, err := known.value(figure[3]); err != nil || value != shown*units[figure[2]] {
			t.Errorf("the page has %s, and the code %d, %v", figure[0], value, err)
		}
	}
}

var (
	scrapedMetric   = regexp.MustCompile(`(?m)^# HELP (muster_\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)`)
	scrapedLabel    = regexp.MustCompile(`[{,](\w+)="`)
	declaredCounter = regexp.MustCompile(`fqName: "(muster_\w+_total)", help: "(.*?)",.* variableLabels: \{(.*)\}\}`)
)

// scrapeAll runs a fleet that has every kind of series.
func scrapeAll(t *testing.T) string {
	a := StartDev(t, WithFlags("-resource", "gpu:1"))
	a.Muster("apply", WriteWorkload(t, `fleet "arena" {
  command = %s
  buffer { ready = 1 }
}`, IdleStandIn.HCL()))
	return a.Get("/v1/agent/metrics?format=prometheus").Body
}

// The metrics are those that a running server gives, and the counters that show only once they have counted.
func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	rows := map[string][]string{}
	for _, family := range scrapedMetric.FindAllStringSubmatch(scrapeAll(t), -1) {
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
		"Those of Raft, the scheduler and the\ncluster's state are only on servers, and those of applications, claims and queues only on the leader. [Monitoring](monitoring.md) has those of\nsingle containers.")
	page.Table("Metric", "Type", "Labels", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		page.Row(append([]string{manualtest.Code(name)}, rows[name]...)...)
	}
	page.Check(t, "metrics-reference.md")
}
