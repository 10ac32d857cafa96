package structs

import (
	"reflect"
	"testing"
)

func TestARangeIsOneFreeBlock(t *testing.T) {
	for name, tc := range map[string]struct {
		used  []int
		ports []Port
		want  []LeasedPort
		why   Refusal
	}{
		"the whole range":      {nil, []Port{{Count: 3}}, []LeasedPort{{Number: 10, Last: 12}}, Fits},
		"past a used port":     {[]int{10}, []Port{{Count: 2}}, []LeasedPort{{Number: 11, Last: 12}}, Fits},
		"enough, but apart":    {[]int{11}, []Port{{Count: 2}}, nil, RefusedPorts},
		"beside a single port": {nil, []Port{{Count: 2}, {}}, []LeasedPort{{Number: 10, Last: 11}, {Number: 12}}, Fits},
		"round a later static": {nil, []Port{{Count: 2}, {Static: 10}}, []LeasedPort{{Number: 11, Last: 12}, {Number: 10}}, Fits},
		"static":               {[]int{79, 83}, []Port{{Static: 80, Count: 3}}, []LeasedPort{{Number: 80, Last: 82}}, Fits},
		"static, its end used": {[]int{82}, []Port{{Static: 80, Count: 3}}, nil, RefusedStatic},
	} {
		w, need := someWorker(tc.used...), Need{Ports: tc.ports}
		if why := w.Refuses(need); why != tc.why {
			t.Errorf("%s: refusal %q, want %q", name, why, tc.why)
		} else if why == Fits {
			lease := w.Grant(need)
			again := w.Refuses(need)
			if w.Free(lease); !reflect.DeepEqual(lease.Ports, tc.want) || again == Fits || !reflect.DeepEqual(w.UsedPorts, tc.used) {
				t.Errorf("%s: granted %v, then %q, and left %v", name, lease.Ports, again, w.UsedPorts)
			}
		}
	}
}
