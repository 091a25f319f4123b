package gitsync

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/daytwo-dev/daytwo/internal/object/spelling"
)

// knownKeys maps each key of a configuration to the names that other tools have for it.
var knownKeys = map[string][]string{
	"git_url": {"url", "repo", "repo_url", "repository", "git_repo"}, "git_secret": {"secret_ref"},
	"git_ref":     {"ref", "branch", "git_branch", "git_tag", "revision", "target_revision"},
	"config_path": nil, "path": nil, "prune": nil, "vars": nil, "service_account": {"service_account_name"},
	"check_mode": {"check", "dry_run"}, "suspend": {"suspended", "pause", "paused"},
	"max_disruption": {"disruption", "gate", "fail_on"}, "harmless_kinds": {"harmless"},
	"webhook_secret": nil, "webhook_key": nil,
	"initial_delay": nil, "run_interval": nil, "recheck_interval": nil, "retry_interval": nil, "run_timeout": nil,
}

var gateInVars = regexp.MustCompile(`(?m)^max_disruption\s*:`)

// checkKeys rejects keys that look like misspellings. Ignoring one could silently turn off the gate or check mode. Keys
// that resemble no known key are allowed.
func checkKeys(cm *corev1.ConfigMap) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(cm.Data)) {
		if meant := intendedKey(key, cm.Data); meant != "" {
			errs = append(errs, fmt.Errorf("%s: no such key; write %s, or remove it", key, meant))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(cm.BinaryData)) {
		if _, known := knownKeys[key]; known || intendedKey(key, cm.Data) != "" {
			errs = append(errs,
				fmt.Errorf("%s: is under binaryData, which is not read; save it as UTF-8, under data", key))
		}
	}
	if _, set := cm.Data["max_disruption"]; !set && gateInVars.MatchString(cm.Data["vars"]) {
		errs = append(errs,
			errors.New("vars: holds max_disruption, which has no effect as a variable; indent it as a key of its own"))
	}
	return errors.Join(errs...)
}

// intendedKey returns the known key that an unknown key was probably meant to be, or "".
func intendedKey(key string, data map[string]string) (meant string) {
	if _, known := knownKeys[key]; known {
		return ""
	}
	word, best := spelling.NormalizeKey(key), spelling.MaxDistance
	for _, known := range slices.Sorted(maps.Keys(knownKeys)) {
		if word == spelling.NormalizeKey(known) {
			return known
		}
		// If the correct key is set too, a similar key such as git_url2 is deliberate.
		if _, set := data[known]; set {
			continue
		}
		distance := spelling.EditDistance(key, known)
		same := func(other string) bool { return word == spelling.NormalizeKey(other) }
		if slices.ContainsFunc(knownKeys[known], same) ||
			known == "max_disruption" && strings.Contains(word, "disrupt") {
			distance = 1
		}
		if distance < best && (distance == 1 || len(known) > len("suspend")) {
			meant, best = known, distance
		}
	}
	return meant
}
