package workload

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

func fileSettings(f *File) []setting {
	return []setting{
		{name: string(structs.QueueKind), namespace: "queue", block: f.addQueue},
		{name: string(structs.Fleet), namespace: "application", block: f.addSpec},
		{name: string(structs.Job), namespace: "application", block: f.addSpec},
	}
}

func specSettings(s *structs.Spec) []setting {
	return slices.Concat([]setting{
		nonZero("queue", &s.Queue, parseText),
		optional("count", &s.Count, parseWhole),
	}, templateSettings(&s.Template), []setting{
		nonZero("lost_after", &s.LostAfter, structs.ParseDuration),
		plain("priority", &s.Priority, parseWhole),
		pairs("labels", &s.Labels),
		section("update", func(in *scope, body hcl.Body) { in.read(body, updateSettings(&s.Update)) }),
		section("buffer", func(in *scope, body hcl.Body) {
			s.Buffer = &structs.Buffer{}
			in.read(body, bufferSettings(s.Buffer))
		}),
		blocks("constraint", &s.Constraints, readConstraint),
		blocks("prefer", &s.Prefer, readConstraint),
		nonZero("spread", &s.Spread, parseText),
		plain("pack", &s.Pack, parseBool),
		plain("every_node", &s.EveryNode, parseBool),
		counts("resources", &s.Counted),
		nonZero("parallelism", &s.Parallelism, parseWhole),
		plain("retries", &s.Retries, parseWhole),
		nonZero("retry_delay", &s.RetryDelay, structs.ParseDuration),
		nonZero("time_limit", &s.TimeLimit, structs.ParseDuration),
		nonZero("schedule", &s.Schedule.Cron, parseText),
		nonZero("time_zone", &s.Schedule.TimeZone, parseText),
		nonZero("overlap", &s.Schedule.Overlap, parseWord),
	})
}

func updateSettings(u *structs.Update) []setting {
	return []setting{
		nonZero("strategy", &u.Strategy, parseWord),
		nonZero("surge", &u.Surge, parseAmount),
		nonZero("unavailable", &u.Unavailable, parseAmount),
		nonZero("canaries", &u.Canaries, parseAmount),
		optional("min_uptime", &u.MinUptime, structs.ParseDuration),
		optional("deadline", &u.Deadline, structs.ParseDuration),
		optional("probation", &u.Probation, structs.ParseDuration),
	}
}

func bufferSettings(b *structs.Buffer) []setting {
	return []setting{
		nonZero("ready", &b.Ready, parseAmount),
		plain("min", &b.Min, parseWhole),
		nonZero("max", &b.Max, parseWhole),
		optional("shrink_after", &b.ShrinkAfter, structs.ParseDuration),
	}
}

func readConstraint(s *scope, block *hcl.Block) structs.Constraint {
	c := structs.Constraint{Key: block.Labels[0]}
	ok := s.read(block.Body, []setting{list("in", &c.In, wordsAsList), list("not_in", &c.NotIn, wordsAsList)})
	if in := s.inner["in"]; ok && in != nil && len(c.In) == 0 {
		in.refuse(in.at, "no node could meet an empty list; give a value, or leave the setting out")
	}
	return c
}

func queueSettings(q *structs.QueueSpec) []setting {
	return []setting{
		share("guarantee", &q.Guarantee, plain),
		share("max", &q.Max, nonZero),
		plain("priority", &q.Priority, parseWhole),
		nonZero("order", &q.Order, parseWord),
		share("user_max", &q.UserMax, nonZero),
		nonZero("max_applications", &q.MaxApplications, parseWhole),
		nonZero("max_running", &q.MaxRunning, parseWhole),
		nonZero("master_share", &q.MasterShare, structs.ParsePercent),
		nonZero("reclaim_after", &q.ReclaimAfter, structs.ParseDuration),
		nonZero("max_grace", &q.MaxGrace, structs.ParseDuration),
		plain("stopped", &q.Stopped, parseBool),
		pairs("labels", &q.Labels),
	}
}
