package discover

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/daytwo-dev/daytwo/internal/object/safetext"
	"github.com/daytwo-dev/daytwo/internal/source/project"
)

// Settings returns the .daytwo.yaml for what was found, with comments for whoever edits it next.
func (r Result) Settings() string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(safetext.Line(fmt.Sprintf(format, args...)) + "\n") }
	line("# What daytwo plan checks. A pull request cannot lift its own check: that takes effect once it is merged.")
	line("version: %d", project.Version)
	line("# What fails the check, of reboot, drain, degrade, delete and unknown.")
	line("failOn: [degrade]")
	line("# Kinds of your own that cannot affect nodes: Kind, Kind.group or \"*.group\".")
	line("harmless: []")
	if len(r.RepoURLs) > 0 {
		line("# Other URLs by which Argo CD or Flux knows this repository.")
		line("repoURLs:")
	}
	for _, url := range r.RepoURLs {
		line("- %s", scalar(url))
	}
	line("# What is applied to each cluster. Whatever Applications and the like deliver from there is followed.")
	line("# A cluster may also have an openshiftVersion, such as \"4.20\", or a snapshot, from daytwo snapshot.")
	line("clusters:")
	for _, c := range r.Clusters {
		line("- name: %s", scalar(c.Name))
		if c.Path != "" {
			line("  path: %s", pathScalar(c.Path))
			continue
		}
		line("  paths:")
		for _, name := range c.Paths {
			line("  - %s", pathScalar(name))
		}
	}
	for _, broken := range r.Broken {
		if !broken.Listed {
			line("# Left out, as it does not build: %s", broken.Path)
		}
	}
	return b.String()
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z][\w./-]*(://[\w./-]+)?$`)
	notAString  = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

func scalar(text string) string {
	if plainScalar.MatchString(text) && !notAString.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// pathScalar quotes a path for YAML, and keeps a directory named - from being read as standard input.
func pathScalar(name string) string {
	if name == "-" {
		name = "./-"
	}
	return scalar(name)
}
