package workload

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/muster-cluster/muster/structs"
)

func templateSettings(t *structs.Template) []setting {
	return append([]setting{
		list("command", &t.Command, commandAsList),
		pairs("env", &t.Env),
		nonZero("cpu", &t.Resources.CPU, structs.ParseCPU),
		nonZero("memory", &t.Resources.Memory, structs.ParseBytes),
		nonZero("cpu_limit", &t.CPULimit, structs.ParseCPU),
		nonZero("processes", &t.Processes, parseWhole),
		nonZero("log_limit", &t.LogLimit, structs.ParseBytes),
		nonZero("disk", &t.Disk, structs.ParseBytes),
		nonZero("user", &t.User, parseText),
		list("tags", &t.Tags, wordsAsList),
		pairs("meta", &t.Meta),
		nonZero("service_port", &t.ServicePort, parseText),
		optional("shutdown_delay", &t.ShutdownDelay, structs.ParseDuration),
		optional("grace", &t.Grace, structs.ParseDuration),
		pairs("env_kv", &t.EnvKV),
		nonZero("image", &t.Image, parseText),
		nonZero("image_auth_kv", &t.ImageAuthKV, parseText),
		list("entrypoint", &t.Entrypoint, commandAsList),
		blocks("artifact", &t.Artifacts, readArtifact),
		blocks("file", &t.Files, readFile),
		blocks("mount", &t.Mounts, readMount),
		blocks("port", &t.Ports, readPort),
		blocks("check", &t.Checks, readCheck),
	}, gameSettings(t)...)
}

func readPort(s *scope, block *hcl.Block) structs.Port {
	port := structs.Port{Name: block.Labels[0]}
	s.read(block.Body, []setting{
		nonZero("protocol", &port.Protocol, parseText),
		nonZero("static", &port.Static, parseWhole),
		nonZero("count", &port.Count, parseWhole),
	})
	return port
}

func readCheck(s *scope, block *hcl.Block) structs.Check {
	check := structs.Check{Name: block.Labels[0]}
	var tcp *bool
	ok := s.read(block.Body, []setting{
		nonZero("port", &check.Port, parseText),
		nonZero("http", &check.HTTP, parseText),
		optional("tcp", &tcp, parseBool),
		nonZero("interval", &check.Interval, structs.ParseDuration),
		nonZero("timeout", &check.Timeout, structs.ParseDuration),
		nonZero("failures", &check.Failures, parseWhole),
	})
	if ok && tcp != nil && *tcp != (check.HTTP == "") {
		s.refuseField(&structs.FieldError{
			Path: []string{"tcp"}, Message: `a check is of one kind; give either tcp = true or a path, such as http = "/health"`,
		})
	}
	return check
}

func readArtifact(s *scope, block *hcl.Block) structs.Artifact {
	artifact := structs.Artifact{Path: block.Labels[0]}
	s.read(block.Body, []setting{
		nonZero("url", &artifact.URL, parseText),
		nonZero("checksum", &artifact.Checksum, parseText),
		nonZero("format", (*string)(&artifact.Format), parseText),
	})
	return artifact
}

func readFile(s *scope, block *hcl.Block) structs.File {
	file := structs.File{Path: block.Labels[0]}
	s.read(block.Body, []setting{
		plain("content", &file.Content, parseText),
		nonZero("kv", &file.KV, parseText),
		plain("executable", &file.Executable, parseBool),
	})
	return file
}

func readMount(s *scope, block *hcl.Block) structs.Mount {
	mount := structs.Mount{Target: block.Labels[0]}
	s.read(block.Body, []setting{
		nonZero("source", &mount.Source, parseText),
		plain("read_only", &mount.ReadOnly, parseBool),
		optional("shared", &mount.Shared, parseBool),
	})
	return mount
}
