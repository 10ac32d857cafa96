// Package metric declares metrics whose values are worked out when they are scraped.
package metric

import "github.com/prometheus/client_golang/prometheus"

// Family is a metric's name, meaning and labels.
type Family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func declare(kind prometheus.ValueType, name, help string, labels []string) Family {
	return Family{prometheus.NewDesc("muster_"+name, help, labels, nil), kind}
}

// Gauge declares a value that rises and falls.
func Gauge(name, help string, labels ...string) Family {
	return declare(prometheus.GaugeValue, name, help, labels)
}

// Counter declares a value that only rises.
func Counter(name, help string, labels ...string) Family {
	return declare(prometheus.CounterValue, name, help, labels)
}

// Of returns one series.
func (f Family) Of(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

// List is a prometheus.Collector of series that are known already.
type List []prometheus.Metric

// Describe promises nothing, since the series differ from one scrape to the next.
func (List) Describe(chan<- *prometheus.Desc) {}

// Collect sends them all.
func (l List) Collect(out chan<- prometheus.Metric) {
	for _, m := range l {
		out <- m
	}
}
