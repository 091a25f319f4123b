package mco_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	configv1 "github.com/openshift/api/config/v1"
	opv1 "github.com/openshift/api/operator/v1"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	mt "github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
)

// updateCase is a change to one config. Its version defaults to the newest.
type updateCase struct{ version, policy, before, after, want string }

func (tc updateCase) outcome(t *testing.T, adjust func(*mco.UpdateSettings)) mco.Outcome {
	t.Helper()
	cluster := mt.Cluster(cmp.Or(tc.version, "5.0"), tc.policy)
	if adjust != nil {
		adjust(&cluster)
	}
	return mco.Update(cluster, mt.Render(t, cluster.Version, mt.Configs(tc.before)),
		mt.Render(t, cluster.Version, mt.Configs(tc.after)))
}

func runUpdates(t *testing.T, adjust func(*mco.UpdateSettings), cases map[string]updateCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if got := mt.Summary(tc.outcome(t, adjust)); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// paths returns a spec with an empty file at each path.
func paths(names ...string) string {
	files := make([]string, len(names))
	for i, name := range names {
		files[i] = mt.File(name, "")
	}
	return mt.Files(files...)
}

const (
	rebooting  = "Reboot drain"
	restartApp = "[{type: Restart, restart: {serviceName: app.service}}]"
	reloadCRIO = "Reload:crio.service"
	newTrust   = "Restart:coreos-update-ca-trust.service Restart:crio.service"
)

func TestActions(t *testing.T) {
	app := func(path string) string { return fmt.Sprintf("files: [{path: %q, actions: %s}]", path, restartApp) }
	key := mt.Users("{name: core, sshAuthorizedKeys: [a]}")
	runUpdates(t, nil, map[string]updateCase{
		"no policy": {"", "", "", paths("/etc/a"), rebooting},
		"a directory, at any depth": {
			"", app("/etc/app"), "", paths("/etc/app/a/b", "/etc/app/c"), "Restart:app.service Restart:app.service",
		},
		"a trailing slash is no file":   {"", app("/etc/app/"), "", paths("/etc/app"), rebooting},
		"a trailing slash, a directory": {"", app("/etc/app/"), "", paths("/etc/app/a"), "Restart:app.service"},
		"no globs":                      {"", app("/etc/*"), "", paths("/etc/a"), rebooting},
		"an empty path":                 {"", app(""), "", paths("/etc/a"), rebooting},
		"a longer default wins":         {"", app("/etc/containers"), "", paths(mco.ImagePolicy), reloadCRIO},
		"length counts as written": {
			"", "files: [{path: /etc/a/b, actions: [{type: None}]}, {path: /etc/a/./., actions: [{type: Drain}]}]", "",
			paths("/etc/a/b/c"), "Drain drain",
		},
		"the first wins a tie": {
			"", "files: [{path: /etc/a/, actions: [{type: None}]}, {path: /etc//a, actions: [{type: Drain}]}]", "",
			paths("/etc/a/b"), "None",
		},
		"a unit's file is a file": {
			"", "units: [{name: a.service, actions: [{type: None}]}]", "",
			paths("/etc/systemd/system/a.service"), rebooting,
		},
		"empty sshkey keeps the default": {"", "sshkey: {actions: []}", "", key, "None"},
		"sshkey can reboot":              {"", "sshkey: {actions: [{type: Reboot}]}", "", key, rebooting},
		"explicit false is a change": {
			"", "", mt.Units("{name: a.service}"), mt.Units("{name: a.service, mask: false}"), rebooting,
		},
		"an empty list is not": {
			"", "", mt.Units("{name: a.service}"), mt.Units("{name: a.service, dropins: []}"), "unchanged",
		},
		"units reordered": {
			"", "", mt.Units("{name: a.service}", "{name: b.service}"),
			mt.Units("{name: b.service}", "{name: a.service}"), "",
		},
		"luks only renames": {"", "", "", mt.Storage("luks: [{name: a, device: /dev/sdb}]"), "None"},
		"extensions reordered": {
			"", "", "extensions: [ipsec, usbguard]", "extensions: [usbguard, ipsec]", rebooting,
		},
		"CRI-O policies on 4.17":       {"4.17", "", "", paths(mco.CRIOPolicyDir + "/a.json"), rebooting},
		"CRI-O policies on 4.18":       {"4.18", "", "", paths(mco.CRIOPolicyDir + "/a.json"), reloadCRIO},
		"credential providers on 4.21": {"4.21", "", "", paths("/etc/kubernetes/credential-providers/a"), rebooting},
		"credential providers on 4.22": {
			"4.22", "", "", paths("/etc/kubernetes/credential-providers/a"), "Restart:kubelet.service",
		},
		"the default unit of 4.22": {
			"4.22", "", "", mt.Units("{name: iri-registry.service}"), "DaemonReload Restart:iri-registry.service",
		},
	})
}

func TestFixedRules(t *testing.T) {
	runUpdates(t, nil, map[string]updateCase{
		"a policy is ignored": {
			"4.16", "files: [{path: /etc/a, actions: [{type: None}]}]", "", paths("/etc/a"), rebooting,
		},
		"keys": {"4.14", "", "", mt.Users("{name: core, sshAuthorizedKeys: [a]}"), "None"},
		"units reordered": {
			"4.16", "", mt.Units("{name: a.service}", "{name: b.service}"),
			mt.Units("{name: b.service}", "{name: a.service}"), rebooting,
		},
		"files reordered":         {"4.16", "", paths("/etc/a", "/etc/b"), paths("/etc/b", "/etc/a"), "None"},
		"the kubelet's CA":        {"4.16", "", "", paths("/etc/kubernetes/kubelet-ca.crt", mco.PullSecret), "None"},
		"registry secret on 4.15": {"4.15", "", "", paths("/etc/mco/internal-registry-pull-secret.json"), "None"},
		"registry secret on 4.16": {"4.16", "", "", paths("/etc/mco/internal-registry-pull-secret.json"), rebooting},
		"nmstate on 4.15":         {"4.15", "", "", paths("/etc/nmstate/openshift/a.yml"), rebooting},
		"nmstate on 4.16":         {"4.16", "", "", paths("/etc/nmstate/openshift/a.yml"), "None"},
		"only direct children":    {"4.16", "", "", paths(mco.RegistriesDir + "/a/b.yaml"), rebooting},
		"one reload for all": {
			"4.16", "", "", paths(mco.RegistriesDir+"/a.yaml", mco.ImagePolicy, mco.PullSecret), reloadCRIO,
		},
		"a restart beats a reload":  {"4.16", "", "", paths(mco.ImagePolicy, mco.UserCABundle), newTrust},
		"an unsafe registry drains": {"4.14", "", "", registries("[[registry]]\nlocation='a'"), reloadCRIO + " drain"},
	})
}

func TestReconcilable(t *testing.T) {
	admin, disk := "{name: admin}", mt.Storage("disks: [{device: /dev/sdb}]")
	appended := mt.Files(`{path: /etc/a, overwrite: false, append: [{source: "data:,a"}]}`)
	runUpdates(t, nil, map[string]updateCase{
		"a group": {
			"", "", "", mt.Ignition("3.4.0", "passwd: {groups: [{name: g}]}"), "refused passwd.groups",
		},
		"core's shell": {
			"", "", "", mt.Users("{name: core, shell: /bin/sh, sshAuthorizedKeys: [a]}"), "refused passwd.users",
		},
		"a password alone": {"", "", "", mt.Users("{name: core, passwordHash: x}"), "None"},
		"a key beside an installed user": {
			"", "", mt.Users(admin), mt.Users(admin, "{name: core, sshAuthorizedKeys: [a]}"), "refused passwd.users",
		},
		"Ignition's kernel arguments": {
			"", "", "", mt.Ignition("3.3.0", "kernelArguments: {shouldExist: [a]}"), "refused config.kernelArguments",
		},
		"the same in a version without": {
			"", "", "", mt.Ignition("3.2.0", "kernelArguments: {shouldExist: [a]}"), "unchanged",
		},
		"a disk": {"", "", "", disk, "refused storage.disks"},
		"raid": {
			"", "", "", mt.Storage("raid: [{name: r, level: raid1, devices: [/dev/a]}]"), "refused storage.raid",
		},
		"a directory removed": {
			"", "", mt.Storage("directories: [{path: /etc/d}]"), "", "refused storage.directories",
		},
		"one link of two removed": {
			"", "", mt.Storage("links: [{path: /etc/a, target: x}, {path: /etc/b, target: x}]"),
			mt.Storage("links: [{path: /etc/a, target: x}]"), "refused storage.links",
		},
		"an append that did not change": {"", "", appended, "kernelArguments: [a], " + appended, "refused /etc/a"},
		"the force file": {
			"", "", "", paths("/run/machine-config-daemon-force"), "refused /run/machine-config-daemon-force",
		},
		"the first row is reported": {"", "", "", "fips: true, " + disk, "refused storage.disks"},
	})
	disks := []opv1.IrreconcilableValidationOverridesStorage{"Disks"}
	runUpdates(t, func(c *mco.UpdateSettings) { c.Overrides = disks },
		map[string]updateCase{
			"an override on 4.19": {"4.19", "", "", disk, "refused storage.disks"},
			"an override on 4.20": {"4.20", "", "", disk, "None"},
			"an override of other kind": {
				"", "", "", mt.Storage("filesystems: [{device: /dev/sdb, format: xfs}]"), "refused storage.filesystems",
			},
		})
}

func registries(conf string) string { return mt.Files(mt.File(mco.RegistriesConf, conf)) }

func TestRegistryDrain(t *testing.T) {
	const safe, unsafe = "Special", "Special drain"
	registry := func(settings string, mirrors ...string) string {
		conf := "[[registry]]\nlocation = 'a'\n" + settings + "\n"
		for _, mirror := range mirrors {
			location, mode, _ := strings.Cut(mirror, " ")
			conf += fmt.Sprintf("[[registry.mirror]]\nlocation = %q\npull-from-mirror = %q\n", location, mode)
		}
		return conf
	}
	search := func(list string) string { return "unqualified-search-registries = [" + list + "]" }
	cases := map[string]updateCase{}
	for name, c := range map[string][3]string{
		"a comment":                  {registry(""), "# why\n" + registry(""), safe},
		"search prepended":           {search("'a'"), search("'b', 'a'"), unsafe},
		"search shortened":           {search("'a', 'b'"), search("'a'"), unsafe},
		"registry removed":           {registry("", "m digest-only"), "", unsafe},
		"made insecure":              {registry(""), registry("insecure = true"), unsafe},
		"unblocked":                  {registry("blocked = true"), registry(""), unsafe},
		"prefix made explicit":       {registry(""), registry("prefix = 'a'"), unsafe},
		"the last duplicate wins":    {registry(""), registry("blocked = true") + registry(""), safe},
		"mirror narrowed to digests": {registry("", "m all"), registry("", "m digest-only"), safe},
		"mirror widened":             {registry("", "m digest-only"), registry("", "m all"), unsafe},
		"tag mirror added": {
			registry("", "m digest-only"), registry("", "m digest-only", "n tag-only"), unsafe,
		},
		"a mirror made insecure":      {registry("", "m all"), registry("", "m all") + "insecure = true", safe},
		"added blocked, with mirrors": {"", registry("blocked = true", "m digest-only"), safe},
		"added bare, by digest only":  {"", registry("mirror-by-digest-only = true"), safe},
		"tables of the old format":    {"", "[registries.block]\nregistries = ['a']", safe},
		"not TOML": {
			"", "[[registry", "Special (" + mco.RegistriesConf + " fails before the drain)",
		},
		"the running one is not TOML": {
			"location = ", "", "Special (" + mco.RegistriesConf + " fails before the drain)",
		},
	} {
		cases[name] = updateCase{before: registries(c[0]), after: registries(c[1]), want: c[2]}
	}
	gzipped := mt.Files(mt.GzipFile(mco.RegistriesConf, ""))
	cases["compressed"] = updateCase{
		after: gzipped, want: "Special (" + mco.RegistriesConf + " fails before the drain)",
	}
	cases["compressed, beside a reboot"] = updateCase{after: "kernelArguments: [a], " + gzipped, want: rebooting}
	runUpdates(t, nil, cases)
	runUpdates(t, func(c *mco.UpdateSettings) { c.SkipRegistryDrain = true }, map[string]updateCase{
		"the ConfigMap on 4.19": {"4.19", "", "", registries(registry("")), safe},
		"the ConfigMap on 4.20": {"4.20", "", "", registries(registry("")), unsafe},
	})
	runUpdates(t, func(c *mco.UpdateSettings) { c.SingleReplica = true }, map[string]updateCase{
		"a single node reboots undrained": {"", "", "", paths("/etc/a"), "Reboot"},
	})
}

func TestFailuresOnTheNode(t *testing.T) {
	fails := func(subject string) string { return rebooting + " (" + subject + " fails after the drain)" }
	owned := func(owner string) string {
		return mt.Files(`{path: /etc/a, ` + owner + `, contents: {source: "data:,"}}`)
	}
	unit := func(name string) string { return mt.Units(`{name: ` + name + `, contents: "[Service]"}`) }
	restarts := func(name string) string {
		return fmt.Sprintf("units: [{name: %s, actions: [{type: Restart, restart: {serviceName: %[1]s}}]}]", name)
	}
	runUpdates(t, nil, map[string]updateCase{
		"a remote source": {
			"", "", "", mt.Files(`{path: /etc/a, contents: {source: "https://example.com/a"}}`), fails("/etc/a"),
		},
		"an empty source": {
			"", "", "", mt.Files(`{path: /etc/a, contents: {source: ""}}`), fails("/etc/a"),
		},
		"gzip on other bytes": {
			"", "", "", mt.Files(`{path: /etc/a, contents: {source: "data:,a", compression: gzip}}`), fails("/etc/a"),
		},
		"below a file":           {"", "", paths("/etc/a"), paths("/etc/a", "/etc/a/b/c"), fails("/etc/a/b/c")},
		"below a file that goes": {"", "", paths("/etc/a"), paths("/etc/a/b"), fails("/etc/a/b")},
		"over a directory":       {"", "", paths("/etc/a/b"), paths("/etc/a"), fails("/etc/a")},
		"the read-only tree":     {"", "", "", paths("/usr/share/a"), fails("/usr/share/a")},
		"the top of the tree":    {"", "", "", paths("/data/a"), fails("/data/a")},
		"writable places": {
			"", "", "", paths("/usr/local/bin/a", "/opt/a", "/var/a", "/home/core/a"), rebooting,
		},
		"an unknown owner": {"", "", "", owned("user: {name: app}"), fails("/etc/a")},
		"an unknown group": {"", "", "", owned("group: {name: app}"), fails("/etc/a")},
		"a stock owner":    {"", "", "", owned("user: {name: core}, group: {name: chrony}"), rebooting},
		"an owner already in use": {
			"", "", owned("user: {name: app}"), owned("user: {name: app}, mode: 384"), rebooting,
		},
		"an owner in a custom image": {
			"", "", "", "osImageURL: mine, " + owned("user: {name: app}"), rebooting + " unknown",
		},
		"an unchecked extension": {"", "", "", "extensions: [vim]", fails("extensions")},
		"restart of a deleted unit": {
			"", restarts("app.service"), unit("app.service"), "",
			"Restart:app.service (app.service fails at the last step)",
		},
		"restart of a masked unit": {
			"", restarts("app.service"), "", mt.Units("{name: app.service, mask: true}"),
			"Restart:app.service (app.service fails at the last step)",
		},
		"restart of a unit of the OS": {
			"", restarts("chronyd.service"), unit("chronyd.service"), "", "Restart:chronyd.service",
		},
	})
}

func TestGzipBomb(t *testing.T) {
	bomb := mt.Configs(mt.Files(mt.GzipFile("/etc/bomb", strings.Repeat("\x00", mco.MaxContents+1))))
	r := mco.NewRenderer(mco.Newest)
	var invalid *mco.InvalidError
	if err := r.CheckContents(bomb); !errors.As(err, &invalid) || invalid.Config != "50-test" ||
		!strings.Contains(invalid.Reason, "/etc/bomb") {
		t.Errorf("got %v, want the config and the file named", err)
	}
	if err := r.CheckContents(mt.Configs(mt.Files(mt.GzipFile("/etc/a", "small")))); err != nil {
		t.Error(err)
	}
	got := mt.Summary(mco.Update(mt.Cluster("5.0", ""), mt.Render(t, mco.Newest, mt.Configs()),
		mt.Render(t, mco.Newest, bomb)))
	if want := rebooting + " unknown"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValidatePolicy(t *testing.T) {
	file := func(actions string) string { return "files: [{path: /a, actions: [" + actions + "]}]" }
	unit := func(name string) string { return fmt.Sprintf("units: [{name: %q, actions: []}]", name) }
	var many []string
	for i := range 51 {
		many = append(many, fmt.Sprintf("{path: /%d, actions: []}", i))
	}
	for policy, valid := range map[string]bool{
		"":                                         true,
		file("{type: Drain}, {type: Drain}"):       true,
		unit(`dev-a\x2db.device`):                  true,
		unit("a.b@c.service"):                      true,
		"files: [{path: /a}]":                      false,
		file("{type: Special}"):                    false,
		file("{type: Drain}, {type: None}"):        false,
		file("{type: Reload}"):                     false,
		file(strings.Repeat("{type: Drain},", 11)): false,
		file("{type: Drain, restart: {serviceName: a.service}}"):    false,
		file("{type: Restart, restart: {serviceName: crio}}"):       false,
		unit("getty@tty1.service"):                                  false,
		unit(strings.Repeat("a", 250) + ".service"):                 false,
		"files: [{path: /a, actions: []}, {path: /a, actions: []}]": false,
		"files: [" + strings.Join(many, ", ") + "]":                 false,
		"sshkey: {actions: [{type: Reboot}, {type: Reboot}]}":       false,
	} {
		if err := mco.ValidatePolicy(mt.Policy(policy)); (err == nil) != valid {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}

func TestVersions(t *testing.T) {
	for given, want := range map[string]string{
		"4.12.3": "4.14 false", "4.14": "4.14 true", "4.21.0-rc.1": "4.21 true", "4.23": "5.0 false",
		"5.0.2": "5.0 true", "5.3": "5.0 false",
	} {
		if got := fmt.Sprint(mt.Version(given).Nearest()); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
	if _, err := mco.ParseVersion("4"); err == nil {
		t.Error("a version without a minor was accepted")
	}
}

func TestUnitText(t *testing.T) {
	hidden := "# " + mco.NewDigest([]byte("salt"), "secret").String()
	spec := mt.Units(
		fmt.Sprintf(`{name: a.service, enabled: true, contents: "[Service]", dropins: [{name: a.conf, contents: %q}]}`,
			hidden))
	got, err := mco.UnitText(mt.Render(t, mco.Newest, mt.Configs(spec)).Unit("a.service"))
	if want := "# enabled: true\n[Service]\n# drop-in: a.conf\n# (not in the snapshot)\n"; got != want ||
		!errors.Is(err, mco.ErrRedacted) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestRunningVersionDuringAnUpgrade(t *testing.T) {
	cluster := mt.Parse[configv1.ClusterVersion](`status: {desired: {version: 4.17.2}, history: [{state: Partial, ` +
		`version: 4.17.2}, {state: Completed, version: 4.16.9}]}`)
	if got, err := mco.RunningVersion(&cluster); got != mt.Version("4.16") || err != nil {
		t.Errorf("got %s and %v, want 4.16", got, err)
	}
}
