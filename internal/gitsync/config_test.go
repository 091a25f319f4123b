package gitsync

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/daytwo-dev/daytwo/internal/guard"
)

func parse(t testing.TB, data map[string]string) (Config, error) {
	defaults, err := DefaultTimers(func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return ParseConfig(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Data: data}, defaults)
}

func TestParseConfig(t *testing.T) {
	for name, tc := range map[string]struct {
		data map[string]string
		edit func(*Config)
	}{
		"defaults, and an unknown key": {map[string]string{"colour": "red"}, func(*Config) {}},
		"an empty ref":                 {map[string]string{"git_ref": ""}, func(c *Config) { c.GitRef = "" }},
		"paths on several lines": {
			map[string]string{"config_path": "a.yml  b\r\nc\n"},
			func(c *Config) { c.ConfigPath = []string{"a.yml", "b", "c"} },
		},
		"harmless kinds": {
			map[string]string{"harmless_kinds": "Widget, *.example.com"},
			func(c *Config) { c.Gate.Harmless = []string{"Widget", "*.example.com"} },
		},
		"values from files": {
			map[string]string{
				"check_mode": "Yes\n", "service_account": "bot\n", "max_disruption": "drain\n",
				"git_url": "git@example.com:a/b.git\n",
			},
			func(c *Config) {
				c.CheckMode, c.ServiceAccount, c.Gate.Limit, c.GitURL = true, "bot", "drain", "git@example.com:a/b.git"
			},
		},
		"durations": {
			map[string]string{
				"initial_delay": "0", "run_interval": "99999999999999999999h", "recheck_interval": "90",
				"retry_interval": "2m", "run_timeout": "1h",
			},
			func(c *Config) { c.Timers = Timers{0, forever, 90 * time.Second, 2 * time.Minute, time.Hour} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := Config{
				Name: "shop", GitRef: "master", ServiceAccount: "shop", Files: Files{ConfigPath: []string{}},
				Gate:   guard.Gate{Harmless: []string{}},
				Timers: Timers{5 * time.Second, 30 * time.Minute, 5 * time.Minute, 10 * time.Minute, 10 * time.Minute},
			}
			tc.edit(&want)
			got, err := parse(t, tc.data)
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("error %v, config (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestInvalidConfigNamesItsKey(t *testing.T) {
	for _, tc := range [][]string{
		{"run_interval", "1h30m"}, {"run_interval", "1.5h"}, {"run_timeout", "1d"}, {"initial_delay", ""},
		{"retry_interval", "-1"},
		{"check_mode", "TRUE"}, {"check_mode", ""}, {"suspend", "1"}, {"vars", "a: ["}, {"vars", "- a"},
		{"max_disruption", ""}, {"max_disruption", "Reboot"}, {"git_url", "/var/run/secrets"},
		{"git_url", "file:///tmp/x"},
		{"service_account", "kube-system/default"}, {"prune", "true"}, {"path", "k8s"},
		{"path", "../x", "git_url", "https://example.com/r"},
		{"path", "k8s", "git_url", "https://example.com/r", "config_path", "vars"},
	} {
		data := map[string]string{}
		for i := 0; i < len(tc); i += 2 {
			data[tc[i]] = tc[i+1]
		}
		if _, err := parse(t, data); err == nil || !strings.HasPrefix(err.Error(), tc[0]) {
			t.Errorf("%q gave %v", data, err)
		}
	}
}

func TestAProbableMistakeNamesTheRightKey(t *testing.T) {
	for key, meant := range map[string]string{
		"maxDisruption": "max_disruption", "MAX-DISRUPTION": "max_disruption", "max_distruption": "max_disruption",
		"max_disruptions": "max_disruption", "allowed_disruption": "max_disruption", "chekc_mode": "check_mode",
		"dry-run": "check_mode", "paused": "suspend", "branch": "git_ref", "paht": "path",
		"serviceAccountName": "service_account",
		"description":        "", "owner": "", "README.md": "", "args": "", "team": "", "git_url2": "",
	} {
		_, err := parse(t, map[string]string{key: "none", "git_url": "https://example.com/r"})
		if meant == "" && err != nil ||
			meant != "" && (err == nil || !strings.Contains(err.Error(), key+": no such key; write "+meant+",")) {
			t.Errorf("%s: got %v, want %q", key, err, meant)
		}
	}
	for name, cm := range map[string]*corev1.ConfigMap{
		"beside the right key": {Data: map[string]string{"max_disruption": "reboot", "maxDisruption": "none"}},
		"indented too far":     {Data: map[string]string{"vars": "env: prod\nmax_disruption: none\n"}},
		"saved as UTF-16":      {BinaryData: map[string][]byte{"max_disruption": []byte("\xff\xfen\x00")}},
	} {
		if _, err := ParseConfig(cm, Timers{}); err == nil || !strings.Contains(err.Error(), "max_disruption") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The texts are what the first release stored.
func TestAnOlderApprovalAndStatusOpenAndReleaseNoNewerHold(t *testing.T) {
	cm := &corev1.ConfigMap{Data: map[string]string{"max_disruption": "none"}}
	cm.Annotations = map[string]string{
		ApprovalAnnotation: `{"version":1,"commit":"3f9c2e1a","output":"5be0","allows":["reboot","drain"]}`,
	}
	config, err := ParseConfig(cm, Timers{})
	if approval := config.Gate.Approval; err != nil || approval.Commit != "3f9c2e1a" ||
		approval.Releases(&guard.Hold{ID: "1", Output: "5be0"}) {
		t.Errorf("got %+v, %v", approval, err)
	}
	data := map[string]string{
		"config_state": "held", "change_record": "", "pod_name": "p", "commit": "3f9c2e1a", "held_output": "5be0",
		"held_for": "reboot",
	}
	status := StatusOf(&corev1.ConfigMap{Data: data})
	if _, err := status.Approve("3f9c2e1"); !cmp.Equal(status.Data(), data) || err == nil ||
		!strings.Contains(err.Error(), "older operator") {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestEnvironmentOverridesDefaults(t *testing.T) {
	env := map[string]string{"RUN_INTERVAL": "1m"}
	if got, err := DefaultTimers(func(name string) string { return env[name] }); err != nil ||
		got.RunInterval != time.Minute {
		t.Errorf("got %+v, %v", got, err)
	}
	env["RUN_TIMEOUT"] = "soon"
	if _, err := DefaultTimers(func(name string) string { return env[name] }); err == nil ||
		!strings.HasPrefix(err.Error(), "RUN_TIMEOUT") {
		t.Errorf("got %v", err)
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add("30m", "https://user:password@example.com/r.git", "k8s/../prod")
	f.Fuzz(func(t *testing.T, interval, url, path string) {
		c, err := parse(t, map[string]string{"run_interval": interval, "git_url": url, "path": path})
		if err == nil && (c.RunInterval < 0 || c.cleanPath() == ".." || strings.HasPrefix(c.cleanPath(), "../")) {
			t.Errorf("accepted %+v", c)
		}
	})
}

func TestEmptyVarsFailTheRun(t *testing.T) {
	config, err := ParseConfig(&corev1.ConfigMap{Data: map[string]string{"vars": "", "service_account": "a"}}, Timers{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Render(t.Context(), nil, config.Files, RenderEnv{}); err == nil ||
		!strings.Contains(err.Error(), "vars: is empty") {
		t.Errorf("got %v", err)
	}
}
