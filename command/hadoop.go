package command

import (
	"path/filepath"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
)

var _ = declare(sectionWork,
	command{
		name: "hadoop config", summary: "Write a HADOOP_CONF_DIR with which Spark and yarn use the cluster", setup: hadoopConfig,
		examples: []string{"muster hadoop config -out conf"},
	},
)

func hadoopConfig(in *invocation) action {
	out := in.flags.String("out", "", "the `directory` to write")
	return in.connect(0, 0, func() error {
		if *out == "" {
			return in.misused("give the directory to write with -out")
		}
		dir, err := filepath.Abs(*out)
		if err != nil {
			return err
		}
		config, err := in.client.HadoopConfig(in.ctx)
		if err != nil {
			return err
		}
		if err := siteconfig.Write(dir, config.Files); err != nil {
			return err
		}
		if t := config.Token; t != nil {
			in.say("%s acts for user %q until %s. Keep it secret; its accessor is %s.",
				siteconfig.TokenFile, t.User, t.ExpirationTime.Format(time.RFC3339), t.AccessorID)
		}
		in.say("Set HADOOP_CONF_DIR=%s, and run spark-submit --master yarn.", dir)
		return nil
	})
}
