package structs

import (
	"slices"
	"testing"
)

func someWorker(usedPorts ...int) *Worker {
	return &Worker{Fingerprint: Fingerprint{Capacity: Resources{CPU: 10, Memory: 10}, PortRange: PortRange{10, 12}}, UsedPorts: usedPorts}
}

// ports needs the given static ports, and any port for each 0.
func ports(numbers ...int) (n Need) {
	for _, number := range numbers {
		n.Ports = append(n.Ports, Port{Static: number})
	}
	return n
}

func TestWorkerRefuses(t *testing.T) {
	for name, tc := range map[string]struct {
		worker *Worker
		need   Need
		want   Refusal
	}{
		"all that it has":              {someWorker(), Need{Resources: Resources{10, 10}, Ports: make([]Port, 3)}, Fits},
		"more cpu":                     {someWorker(), Need{Resources: Resources{CPU: 11}}, RefusedCPU},
		"more memory":                  {someWorker(), Need{Resources: Resources{Memory: 11}}, RefusedMemory},
		"more ports":                   {someWorker(12), ports(0, 0, 0), RefusedPorts},
		"ports used outside the range": {someWorker(9, 13), ports(0, 0, 0, 80), Fits},
		"a static port in the range":   {someWorker(), ports(0, 0, 0, 11), RefusedPorts},
		"a taken static port":          {someWorker(80), ports(80), RefusedStatic},
		"silent":                       {&Worker{SilentSince: 1}, Need{}, RefusedSilent},
		"leaving":                      {&Worker{Fingerprint: Fingerprint{Leaving: true}}, Need{}, RefusedLeaving},

		"no port, where an adopted container shares one": {someWorker(10, 10, 11, 12), Need{}, Fits},
	} {
		if got := tc.worker.Refuses(tc.need); got != tc.want {
			t.Errorf("%s: Refuses = %q, want %q", name, got, tc.want)
		}
	}
}

func TestGrantGoesRoundTheRange(t *testing.T) {
	w := someWorker()
	for _, step := range []struct {
		need Need
		want []int
	}{{ports(0), []int{10}}, {ports(0), []int{11}}, {ports(0, 0, 0), []int{12, 10, 11}}, {ports(0, 12, 0), []int{10, 12, 11}}} {
		step.need.Resources = Resources{CPU: 1, Memory: 2}
		lease := w.Grant(step.need)
		got := Each(lease.Ports, func(port LeasedPort) int { return port.Number })
		shared := *w
		if w.Free(lease); w.Used != (Resources{}) || len(w.UsedPorts) > 0 {
			t.Errorf("after Free it still uses %s and %v", w.Used, w.UsedPorts)
		}
		if !slices.Equal(got, step.want) || !slices.Equal(shared.UsedPorts, slices.Sorted(slices.Values(got))) || shared.Used != step.need.Resources {
			t.Errorf("granted %v and counted %s and %v, want %v", got, shared.Used, shared.UsedPorts, step.want)
		}
	}
}

func TestAnOfferSaysWhatItLacks(t *testing.T) {
	offer := Fingerprint{Allows: Allowance{Images: true, Users: []string{"www"}, ImageUsers: []string{"root"}, Paths: Roots{"/srv/data"}}}
	for name, tc := range map[string]struct {
		offer   Fingerprint
		demands Demands
		want    Refusal
	}{
		"nothing special":     {Fingerprint{}, Demands{}, Fits},
		"full disk":           {Fingerprint{Disk: RefusedDiskFull}, Demands{}, RefusedDiskFull},
		"no runtime":          {Fingerprint{}, Demands{Image: true}, RefusedImages},
		"root in an image":    {offer, Demands{Image: true, User: "root"}, Fits},
		"root on the machine": {offer, Demands{User: "root"}, "without -allow-user root"},
		"other image user":    {offer, Demands{Image: true, User: "www"}, "without -allow-image-user www"},
		"allowed paths":       {offer, Demands{Paths: []string{"/srv/data", "/srv/data/a"}}, Fits},
		"longer name":         {offer, Demands{Paths: []string{"/srv/database"}}, "without an -allow-path over /srv/database"},
	} {
		if got := tc.offer.Lacks(tc.demands); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
