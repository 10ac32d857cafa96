//go:build interop

package manual

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTabCompletesInRealShells(t *testing.T) {
	t.Parallel()
	const ready = "; printf 'load%s\\n' ed\n"
	for shell, tc := range map[string]struct{ flag, load string }{
		"bash": {"--norc", "source <(muster completion bash)"},
		"zsh":  {"-f", "autoload compinit; compinit -u; source <(muster completion zsh)"},
		"fish": {"--no-config", "muster completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			a := StartDev(t)
			Must(t, os.WriteFile(filepath.Join(Sandbox(t), "workload.hcl"), []byte("queue \"live\" {}\nfleet \"website\" { command = "+IdleStandIn.HCL()+" }"), 0o644))
			// On any other kind of terminal, fish asks questions and waits for the answers.
			term := OpenTerminal(t, []string{"TERM=dumb"}, shell, tc.flag)
			address := " -http-addr " + a.HTTPAddr()
			for _, step := range [][2]string{
				{tc.load + ready, "loaded"},
				{"muster appl\t" + address + " workl\t\n", "1 of 1 ready"},
				{"muster revi\t" + address + " webs\t -js\t\n", `"Cause"`},
				{"muster run" + address + " -queue=li\t -- printf 'qu%s' eued\n", "queued"},
			} {
				_, err := term.WriteString(step[0])
				Must(t, err)
				Eventually(t, step[1], func() error { return Contains(term.Screen(), step[1]) })
			}
		})
	}
}
