package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/structs"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("muster_"+name, help, labels, nil)
}

var (
	rowsGauge       = gauge("state_rows", "Records in each table of the state.", "table")
	containersGauge = gauge("containers", "Containers that have not ended, by phase.", "phase")
	waitingGauge    = gauge("scheduler_waiting_applications", "Applications that wait for containers.")
	cpuGauge        = gauge("cpu_cores", "Cores that the nodes offer, and that are granted.", "kind")
	memoryGauge     = gauge("memory_bytes", "Memory that the nodes offer, and that is granted.", "kind")
)

// Collect reads the gauges off Raft and the state when they are asked for. It is a prometheus.CollectorFunc.
func (s *Server) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	s.Node.Collect(out)
	state := s.FSM.State()
	for table, rows := range state.TableSizes() {
		set(rowsGauge, float64(rows), table)
	}
	phases := map[structs.Phase]float64{structs.PhasePending: 0, structs.PhaseStarting: 0, structs.PhaseRunning: 0, structs.PhaseStopping: 0, structs.PhaseUnknown: 0}
	waiting := 0.0
	for _, app := range state.Applications() {
		for _, c := range state.LiveContainers(app.Name) {
			phases[c.Phase()]++
		}
		if app.Waiting != "" {
			waiting++
		}
	}
	for phase, count := range phases {
		set(containersGauge, count, string(phase))
	}
	set(waitingGauge, waiting)

	var offered, granted structs.Resources
	for _, w := range state.Workers() {
		offered, granted = offered.Plus(w.Capacity), granted.Plus(w.Used)
	}
	for kind, r := range map[string]structs.Resources{"offered": offered, "granted": granted} {
		set(cpuGauge, float64(r.CPU)/float64(structs.Core), kind)
		set(memoryGauge, float64(r.Memory), kind)
	}
}
