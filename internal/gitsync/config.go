// Package gitsync is one run of Git sync, shared by the operator and the CLI: render the files, pass the gate, apply.
//
// A repository is either plain manifests under a path, which this package applies itself, or variables in the
// schema of openshift-provision, which package ansible renders and package steps carries out.
package gitsync

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/daytwo-dev/daytwo/internal/guard"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
	"github.com/daytwo-dev/daytwo/internal/source/git"
)

// The labels, both with the value "true", by which ConfigMaps are recognised.
const (
	ConfigLabel = "openshift-provision.gnuthought.com/config"
	StatusLabel = "openshift-provision.gnuthought.com/status"
)

// Config is a configuration ConfigMap, with its defaults filled in.
type Config struct {
	Name, Namespace string
	GitURL, GitRef  string
	GitSecret       string
	Files
	ServiceAccount string
	CheckMode      bool
	Suspend        bool
	Gate           guard.Gate
	Timers
}

// Files selects what to render from a checkout: the manifests under Path, or else the Ansible variables.
type Files struct {
	Path       string
	Prune      bool
	ConfigPath []string
	Vars       string
}

// Timers are the waits between runs, and the limit on one.
type Timers struct {
	InitialDelay, RunInterval, RecheckInterval, RetryInterval, RunTimeout time.Duration
}

// DefaultTimers returns the defaults, each overridden by the environment variable that has its key's name in capitals.
func DefaultTimers(getenv func(string) string) (Timers, error) {
	defaults := Timers{5 * time.Second, 30 * time.Minute, 5 * time.Minute, 10 * time.Minute, 10 * time.Minute}
	return defaults.overriddenBy(func(key string) (name, value string, set bool) {
		name = strings.ToUpper(key)
		return name, getenv(name), getenv(name) != ""
	})
}

func (t Timers) overriddenBy(lookup func(key string) (name, value string, set bool)) (Timers, error) {
	var errs []error
	for _, timer := range []struct {
		key  string
		into *time.Duration
	}{
		{"initial_delay", &t.InitialDelay}, {"run_interval", &t.RunInterval}, {"recheck_interval", &t.RecheckInterval},
		{"retry_interval", &t.RetryInterval}, {"run_timeout", &t.RunTimeout},
	} {
		if name, value, set := lookup(timer.key); set {
			var err error
			*timer.into, err = ParseDuration(value)
			errs = append(errs, keyError(name, err))
		}
	}
	return t, errors.Join(errs...)
}

var durationForm = regexp.MustCompile(`^([0-9]+)([hms]?)$`)

// forever caps durations. People write 999999999h for "never".
const forever = 100 * 365 * 24 * time.Hour

// ParseDuration reads digits followed by at most one of h, m and s. No unit means seconds.
func ParseDuration(text string) (time.Duration, error) {
	match := durationForm.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, fmt.Errorf("%.40q is not a duration; write digits and at most one of h, m and s, as in 90m", text)
	}
	unit := cmp.Or(map[string]time.Duration{"h": time.Hour, "m": time.Minute}[match[2]], time.Second)
	count, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || count > int64(forever/unit) {
		return forever, nil //nolint:nilerr // Digits fail only by being too many.
	}
	return time.Duration(count) * unit, nil
}

func parseFlag(data map[string]string, key string) (bool, error) {
	value, set := data[key]
	switch strings.TrimSpace(value) {
	case "yes", "Yes", "true", "True":
		return true, nil
	case "no", "No", "false", "False":
		return false, nil
	}
	if !set {
		return false, nil
	}
	return false, fmt.Errorf("%s: %.40q is none of true, True, yes, Yes, false, False, no and No", key, value)
}

func keyError(key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", key, err)
}

// ParseConfig reads a configuration. The error names every key that is wrong.
func ParseConfig(cm *corev1.ConfigMap, defaults Timers) (Config, error) {
	text := func(key string) string { return strings.TrimSpace(cm.Data[key]) }
	c := Config{
		Name: cm.Name, Namespace: cm.Namespace,
		GitURL: text("git_url"), GitRef: RefOf(cm), GitSecret: text("git_secret"),
		ServiceAccount: cmp.Or(text("service_account"), cm.Name),
	}
	var errs [5]error
	c.Files, errs[0] = parseFiles(cm.Data)
	c.CheckMode, errs[1] = parseFlag(cm.Data, "check_mode")
	c.Suspend, errs[2] = parseFlag(cm.Data, "suspend")
	c.Gate, errs[3] = parseGate(cm)
	c.Timers, errs[4] = defaults.overriddenBy(func(key string) (string, string, bool) {
		value, set := cm.Data[key]
		return key, value, set
	})
	return c, errors.Join(checkKeys(cm), errors.Join(errs[:]...), c.validate())
}

// RefOf returns the git_ref of a configuration, valid or not. It is empty for the remote's default branch.
func RefOf(cm *corev1.ConfigMap) string {
	if ref, set := cm.Data["git_ref"]; set {
		return strings.TrimSpace(ref)
	}
	return "master"
}

func (c Config) validate() error {
	var errs []error
	if c.GitURL != "" {
		errs = append(errs, keyError("git_url", git.CheckURL(c.GitURL)))
	} else if c.Path != "" {
		errs = append(errs, errors.New("path: needs git_url"))
	}
	for _, ref := range [][2]string{{"service_account", c.ServiceAccount}, {"git_secret", c.GitSecret}} {
		if ref[1] != "" && len(validation.IsDNS1123Subdomain(ref[1])) > 0 {
			errs = append(errs, fmt.Errorf("%s: not the name of an object in this namespace", ref[0]))
		}
	}
	return errors.Join(errs...)
}

func parseFiles(data map[string]string) (Files, error) {
	prune, pruneErr := parseFlag(data, "prune")
	f := Files{
		Path: strings.TrimSpace(data["path"]), Prune: prune, ConfigPath: strings.Fields(data["config_path"]),
		Vars: data["vars"],
	}
	if _, set := data["vars"]; set && f.Vars == "" {
		// An empty value is valid YAML but not a mapping. It must fail the run, and not be treated as an absent key.
		f.Vars = "\n"
	}
	return f, errors.Join(pruneErr, f.Validate())
}

// Validate refuses settings that contradict each other, and a path that leaves the checkout.
func (f Files) Validate() error {
	hasVars := strings.TrimSpace(f.Vars) != "" && strings.TrimSpace(f.Vars) != "{}"
	switch {
	case f.Path != "" && (len(f.ConfigPath) > 0 || hasVars):
		return errors.New("path: manifests take no variables; remove config_path and vars, or path")
	case f.Path != "" && !fs.ValidPath(f.cleanPath()):
		return fmt.Errorf("path: %.80q leaves the repository", f.Path)
	case f.Path == "" && f.Prune:
		return errors.New("prune: works only with path; to remove an object from variables, give it the action delete")
	case hasVars:
		return ansible.CheckVars(f.Vars)
	}
	return nil
}

func (f Files) cleanPath() string {
	return path.Clean(strings.TrimLeft(f.Path, "/"))
}
