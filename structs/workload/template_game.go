package workload

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

// defaultCapacity is that of a counter or a list that gives none, as in Agones.
const defaultCapacity = 1000

func gameSettings(t *structs.Template) []setting {
	return []setting{
		nonZero("sdk", (*string)(&t.SDK), parseText),
		list("readiness_gates", &t.SDKGates, wordsAsList),
		list("deletable_gates", &t.DeletableGates, wordsAsList),
		section("health", func(in *scope, body hcl.Body) {
			t.Health = &structs.GameHealth{}
			in.read(body, healthSettings(t.Health))
		}),
		pairs("game_labels", &t.GameLabels),
		blocks("counter", &t.Counters, readCounter),
		blocks("list", &t.Lists, readList),
		nonZero("claim_ttl", &t.ClaimTTL, structs.ParseDuration),
	}
}

func healthSettings(h *structs.GameHealth) []setting {
	return []setting{
		plain("disabled", &h.Disabled, parseBool),
		optional("initial_delay", &h.InitialDelay, structs.ParseDuration),
		nonZero("period", &h.Period, structs.ParseDuration),
		nonZero("failures", &h.Failures, parseWhole),
	}
}

func readCounter(s *scope, block *hcl.Block) structs.Counter {
	c := structs.Counter{Name: block.Labels[0], Capacity: defaultCapacity}
	s.read(block.Body, []setting{plain("count", &c.Count, parseWhole64), plain("capacity", &c.Capacity, parseWhole64)})
	return c
}

func readList(s *scope, block *hcl.Block) structs.List {
	l := structs.List{Name: block.Labels[0], Capacity: defaultCapacity}
	s.read(block.Body, []setting{list("values", &l.Values, wordsAsList), plain("capacity", &l.Capacity, parseWhole64)})
	return l
}

func parseWhole64(text string) (int64, error) {
	n, err := parseWhole(text)
	return int64(n), err
}
