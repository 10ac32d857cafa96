package httpapi

import (
	"cmp"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/muster-cluster/muster/internal/metric"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

var _ = declare([]route{
	{"GET /v1/agent/metrics?format&containers", onAgent(acl.Read), agentMetrics},
	{"GET /v1/agent/ready", onClientAddress, agentReady},
	{"GET /debug/pprof/{profile...}?seconds&debug&gc", administrator, debugProfile},
}...)

var requests = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "muster_http_requests_total", Help: "HTTP requests, by route and by the kind of failure if any.",
}, []string{"route", "failure"})

// metricsView is Consul's JSON form.
type metricsView struct {
	Timestamp                 string
	Gauges, Counters, Samples []metricView
}

type metricView struct {
	Name   string
	Value  *float64 `json:",omitempty"`
	Count  *uint64  `json:",omitempty"`
	Sum    *float64 `json:",omitempty"`
	Labels map[string]string
}

// gatherVisible leaves out each series that names a queue, a node or a peer which the caller may not read.
func gatherVisible(rights *acl.Rights, ofWork metric.List) ([]*dto.MetricFamily, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(ofWork)
	families, err := prometheus.Gatherers{prometheus.DefaultGatherer, registry}.Gather()
	isHidden := func(label *dto.LabelPair) bool {
		if label.GetName() == "peer" {
			return !rights.AllowsOrOperator(acl.Peering, acl.Read)
		}
		resource, isGuarded := guardedLabels[label.GetName()]
		return isGuarded && label.GetValue() != "" && !rights.Allows(resource, label.GetValue(), acl.Read)
	}
	return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
		family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool { return slices.ContainsFunc(m.Label, isHidden) })
		return len(family.Metric) == 0
	}), err
}

var guardedLabels = map[string]acl.Resource{"queue": acl.Queue, "node": acl.Node}

func agentMetrics(c *call) error {
	accept, format := c.r.Header.Get("Accept"), c.oneOf("format", "prometheus", "json")
	perContainer := c.boolean("containers")
	rights, err := c.rights()
	if err := cmp.Or(c.err, err); err != nil {
		return err
	}
	gather := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return gatherVisible(rights, c.Metrics(perContainer)) })
	if format == "prometheus" || format == "" && (strings.Contains(accept, "openmetrics") || strings.Contains(accept, "version=0.0.4")) {
		promhttp.HandlerFor(gather, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
		return nil
	}
	families, err := gather()
	if err != nil {
		return err
	}
	view := metricsView{Timestamp: time.Now().UTC().Truncate(time.Second).String()}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			m := metricView{Name: family.GetName(), Labels: map[string]string{}}
			for _, label := range series.GetLabel() {
				m.Labels[label.GetName()] = label.GetValue()
			}
			switch {
			case series.Gauge != nil:
				m.Value = series.Gauge.Value
				view.Gauges = append(view.Gauges, m)
			case series.Counter != nil:
				m.Count, m.Sum = new(uint64(series.Counter.GetValue())), series.Counter.Value
				view.Counters = append(view.Counters, m)
			case series.Histogram != nil:
				m.Count, m.Sum = series.Histogram.SampleCount, series.Histogram.SampleSum
				view.Samples = append(view.Samples, m)
			}
		}
	}
	return answer(c, view)
}

// onClientAddress lets a load balancer in without a token, but only where the operator has opened plain HTTP.
func onClientAddress(c *call) error {
	if local := localAddr(c.r); local != nil && strings.HasSuffix(local.String(), ":"+strconv.Itoa(c.Agent.Ports.HTTP)) {
		return nil
	}
	return onAnyNode(c)
}

func agentReady(c *call) error {
	if err := c.Ready(c.ctx); err != nil {
		c.w.Header().Set("X-Muster-Error", string(structs.Unavailable))
		textReply(http.StatusServiceUnavailable, err.Error()+"\n").send(c.w)
	} else {
		textReply(http.StatusOK, "ready\n").send(c.w)
	}
	return nil
}

// administrator is the right to everything, since memory holds every secret.
func administrator(c *call) error {
	rights, err := c.rights()
	if err == nil && !rights.IsUnlimited() {
		err = rights.Refuse("is not an administrator's")
	}
	return err
}

func debugProfile(c *call) error {
	for _, name := range []string{"seconds", "debug", "gc"} { // package pprof takes any other text for 0
		c.number(name)
	}
	if c.err != nil {
		return c.err
	}
	special := map[string]http.HandlerFunc{"profile": pprof.Profile, "trace": pprof.Trace, "symbol": pprof.Symbol, "cmdline": pprof.Cmdline}
	if serve := special[c.path("profile")]; serve != nil {
		serve(c.w, c.r)
	} else {
		pprof.Index(c.w, c.r)
	}
	return nil
}
