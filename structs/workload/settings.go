package workload

import "github.com/muster-cluster/muster/structs"

func fileSettings(f *File) []setting {
	return []setting{
		{name: string(structs.Fleet), namespace: "application", block: f.addSpec},
		{name: string(structs.Job), namespace: "application", block: f.addSpec},
	}
}

func specSettings(s *structs.Spec) []setting {
	return append([]setting{
		nonZero("queue", &s.Queue, parseText),
		optional("count", &s.Count, parseWhole),
		nonZero("lost_after", &s.LostAfter, structs.ParseDuration),
	}, templateSettings(&s.Template)...)
}
