package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
	mt "github.com/daytwo-dev/daytwo/internal/model/mco/mctest"
	"github.com/daytwo-dev/daytwo/internal/model/mco/redact"
)

const secret = "hunter2"

var (
	salt = []byte("salt")
	hash = "sha512-" + strings.Repeat("5ec2e7", 22)[:128]
)

// specs holds a secret wherever a config can have one, in valid and invalid forms.
var specs = []string{
	"",
	mt.Files(mt.File("/etc/a", secret)),
	mt.Files(mt.File("/etc/a", secret+"!")),
	mt.Files(mt.GzipFile("/etc/a", secret)),
	mt.Files(`{path: /etc/a, contents: {source: "data:;base64,` +
		base64.StdEncoding.EncodeToString([]byte(secret)) + `"}}`),
	mt.Files(`{path: /etc/a, contents: {source: "data:,hunter2", verification: {hash: ` + hash + `}}}`),
	mt.Files(`{path: /etc/a, contents: {source: "data:,hunter2", verification: {hash: hunter2}}}`),
	mt.Files(`{path: /etc/a, contents: {source: "data:,hunter2", compression: gzip}}`),
	mt.Files(`{path: /etc/a, contents: {source: "data:,hunter2 raw space"}}`),
	mt.Files(`{Path: /etc/a, Contents: {SOURCE: "data:,hunter2", inline: hunter2}}`),
	mt.Files(`{path: /etc/a, contents: {source: "https://me:hunter2@example.com/", httpHeaders: [{name: ` +
		`Authorization, value: hunter2}]}}`),
	mt.Files(`{path: /etc/a, contents: {source: "arn:aws:s3:::bucket/a?token=hunter2"}}`),
	mt.Files(`{path: /etc/a, contents: {source: ""}}`),
	mt.Files(`{path: /etc/a, mode: 384, overwrite: false}`),
	mt.Files(mt.File(mco.RegistriesConf, "[[registry]]\nlocation = 'a'")),
	mt.Files(mt.GzipFile(mco.RegistriesConf, "")),
	mt.Ignition("2.2.0", `storage: {files: [{filesystem: root, path: /etc/a, contents: {source: "data:,hunter2"}}]}`),
	mt.Units(`{name: a.service, contents: "[Service]\nEnvironment=\"PASS=hunter2\"", dropins: [{name: a.conf, ` +
		`contents: "[A]\nTOKEN=hunter2"}]}`),
	mt.Units(`{name: a.service, contents: "[pass=hunter2"}`),
	mt.Users(`{name: core, passwordHash: hunter2}`),
	mt.Storage(`luks: [{name: a, device: /dev/a, keyFile: {source: "data:,hunter2"}}]`),
	`kernelArguments: [nosmt, "url=http://me:hunter2@example.com", rd.iscsi.password=hunter2]`,
	`config: {ignition: {version: 3.4.0, proxy: {httpsProxy: "http://me:hunter2@proxy"}}}`,
}

// ordinary holds no secret, or none that can be guessed.
var ordinary = []string{
	mt.Files(mt.File("/etc/a", "pool a iburst\n")),
	mt.Files(mt.GzipFile("/etc/a", "pool a iburst\n")),
	mt.Files(mt.File("/etc/modules-load.d/a.conf", "sctp\n")),
	mt.Units(`{name: a.service, contents: "[Service]\nExecStart=/bin/true"}`),
	mt.Users(`{name: core, passwordHash: "$6$q3XvT9.bLw0ZpKe7$abcdef"}`),
}

var key = []byte("a key that is kept elsewhere")

func redacted(configs []mcfgv1.MachineConfig, seed, key []byte) []mcfgv1.MachineConfig {
	return redact.Redact(redact.Set{Configs: configs}, seed, key).Configs
}

func restored(configs, files, base []mcfgv1.MachineConfig, key []byte) ([]mcfgv1.MachineConfig, []redact.Assumption) {
	set, assumptions := redact.Restore(redact.Set{Configs: configs}, redact.Known{
		Files: redact.Set{Configs: files}, Base: redact.Set{Configs: base}, Key: key,
	})
	return set.Configs, assumptions
}

// A guesser has the snapshot and the code, and tries the right value.
func TestNoDigestConfirmsAGuess(t *testing.T) {
	salts := regexp.MustCompile(`daytwo-digest-\d\.([0-9a-f]+)\.`)
	literals := regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	holdsSecret := regexp.MustCompile(`hunter2|H4sI|aHVudGVyMg|^sha512-`)
	for _, spec := range append(slices.Clone(specs),
		mt.Files(`{path: /etc/a.conf, mode: 384, contents: {source: "data:,1%20hunter2"}}`),
		mt.Files(mt.File("/etc/a.conf", "user = app\npassword = hunter2\n")),
		mt.Files(mt.File("/etc/chrony.keys", "1 hunter2\n")),
		mt.Files(mt.File(mco.RegistriesConf, "# password=hunter2")),
		mt.Users(`{name: core, passwordHash: "$6$saltsaltsaltsalt$hunter2"}`),
	) {
		configs, guesses := mt.Configs(spec), []string{secret}
		for _, literal := range literals.FindAll(mustJSON(configs), -1) {
			var guess string
			if json.Unmarshal(literal, &guess) == nil && holdsSecret.MatchString(guess) {
				guesses = append(guesses, guess)
			}
		}
		saved := string(mustJSON(redacted(configs, salt, nil)))
		if strings.Contains(saved, secret) {
			t.Errorf("the secret is still in\n%s", saved)
		}
		for _, match := range salts.FindAllStringSubmatch(saved, -1) {
			for _, guess := range guesses {
				if strings.Contains(saved, mco.Digest{Salt: match[1]}.Sum([]byte(guess))) {
					t.Errorf("%q can be confirmed in\n%s", guess, spec)
				}
			}
		}
	}
}

func mustJSON(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

func TestNoSecretIsLeft(t *testing.T) {
	configs := mt.Configs(specs...)
	configs[0].Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: secret}
	before, _ := json.Marshal(configs)
	text, _ := json.Marshal(redacted(configs, salt, nil))
	for _, leak := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret)), "5ec2e7"} {
		if strings.Contains(string(text), leak) {
			t.Errorf("%q is still in:\n%s", leak, text)
		}
	}
	if after, _ := json.Marshal(configs); string(before) != string(after) {
		t.Error("the input was changed")
	}
	if a, b := redacted(configs[2:3], salt, nil), redacted(configs[2:3], []byte("pepper"), nil); cmp.Equal(a, b) {
		t.Error("the salt makes no difference")
	}
}

// verdict plans the addition of one config to a cluster. live holds the sources, then what the nodes run.
func verdict(v mco.Version, live []mcfgv1.MachineConfig, added mcfgv1.MachineConfig) string {
	r := mco.NewRenderer(v)
	running, err := r.Load(&live[len(live)-1])
	if err != nil {
		return "cannot load: " + err.Error()
	}
	next, err := r.Render(mt.Worker(), append([]mcfgv1.MachineConfig{added}, live...), mco.Release{})
	if err != nil {
		return err.Error()
	}
	o := mco.Update(mco.UpdateSettings{Version: v, Policy: mco.EffectivePolicy(v, mt.Policy(""))}, running, next)
	return fmt.Sprint(mt.Summary(o), o.Failures, next.Size())
}

func TestASnapshotGivesTheSameVerdict(t *testing.T) {
	all := slices.Concat(specs, ordinary)
	for half, v := range []mco.Version{mt.Version("4.19"), mco.Newest} {
		for i, present := range all {
			if i%2 == half {
				continue
			}
			live := mt.Configs(present)
			running, err := mco.NewRenderer(v).Render(mt.Worker(), live, mco.Release{})
			if err != nil {
				running = mt.Render(t, v, mt.Configs())
			}
			live = append(live, running.MachineConfig())
			keyed, keyless := redacted(live, salt, key), redacted(live, salt, nil)
			for _, spec := range all {
				added := mt.Config("60-added", spec)
				files, want := []mcfgv1.MachineConfig{added}, verdict(v, live, added)
				withKey, _ := restored(keyed, files, nil, key)
				withBase, _ := restored(keyless, files, live[:len(live)-1], nil)
				for _, snapshot := range [][]mcfgv1.MachineConfig{withKey, withBase} {
					if got := verdict(v, snapshot, added); want != got {
						t.Errorf("%s, adding\n%s\nto\n%s\nlive:     %s\nsnapshot: %s", v, spec, present, want, got)
					}
				}
				alone, assumptions := restored(keyless, files, nil, nil)
				if got := verdict(v, alone, added); want != got && len(assumptions) == 0 {
					t.Errorf("%s, adding\n%s\nto\n%s\nlive: %s\nall proven: %s", v, spec, present, want, got)
				}
			}
		}
	}
}

func TestOrdinaryValuesNeedNeitherBaseNorKey(t *testing.T) {
	configs := mt.Configs(ordinary...)
	got, assumptions := restored(redacted(configs, salt, nil), configs, nil, nil)
	for i := range configs {
		r := mco.NewRenderer(mco.Newest)
		want, _ := r.Load(&configs[i])
		if back, err := r.Load(&got[i]); err != nil || !mco.Equal(want, back) || len(assumptions) > 0 {
			t.Errorf("%s is not restored: %v, %v", configs[i].Spec.Config.Raw, err, assumptions)
		}
	}
	saved := mt.Render(t, mco.Newest, redacted(mt.Configs(ordinary[0]), salt, nil)).File("/etc/a")
	if !mco.SameBytes(saved, mt.Render(t, mco.Newest, mt.Configs(ordinary[1])).File("/etc/a")) {
		t.Error("the same bytes in another encoding are not recognised")
	}
}

func TestAFileCannotPassForADigest(t *testing.T) {
	word := mco.NewDigest(salt, "x").String()
	file := mt.Render(t, mco.Newest, mt.Configs(mt.Files(mt.File("/etc/a", "reboot #"+word)))).File("/etc/a")
	if data, err := mco.Contents(file); err != nil || !strings.HasPrefix(string(data), "reboot") {
		t.Errorf("got %q and %v", data, err)
	}
}

func TestObjects(t *testing.T) {
	for _, text := range []string{
		`{apiVersion: config.openshift.io/v1, kind: Proxy, metadata: {name: cluster}, spec: {httpProxy: ` +
			`"http://me:hunter2@proxy", noProxy: a}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: user-ca-bundle}, data: {ca-bundle.crt: hunter2}}`,
		`{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: a}, spec: {profile: [{data: ` +
			`"[bootloader]\ncmdline_a=rd.iscsi.password=hunter2\n"}]}}`,
	} {
		object := mt.Parse[unstructured.Unstructured](text)
		live := object.DeepCopy()
		live.Object["status"] = map[string]any{"httpProxy": secret}
		saved := redact.Redact(redact.Set{Generators: []unstructured.Unstructured{*live}}, salt, nil)
		if shown := fmt.Sprint(saved); strings.Contains(shown, secret) {
			t.Errorf("the secret is still in %s", shown)
		}
		base := redact.Set{Generators: []unstructured.Unstructured{object}}
		got, _ := redact.Restore(saved, redact.Known{Base: base})
		if diff := cmp.Diff(base, got); diff != "" {
			t.Errorf("restored (-want +got):\n%s", diff)
		}
	}
}

func FuzzRedact(f *testing.F) {
	for _, spec := range specs[1:] {
		f.Add(mt.Config("x", spec).Spec.Config.Raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		// The API server stores what it has decoded, so it never has a key twice, or anything but an object.
		var tree map[string]any
		if json.Unmarshal(raw, &tree) != nil {
			return
		}
		original := mt.Configs("")[1:]
		original[0].Spec.Config.Raw, _ = json.Marshal(tree)
		r := mco.NewRenderer(mco.Newest)
		want, err := r.Load(&original[0])
		back, _ := restored(redacted(original, salt, key), original, nil, key)
		got, restoredErr := r.Load(&back[0])
		if (err == nil) != (restoredErr == nil) || err == nil && !mco.Equal(want, got) {
			t.Errorf("restoring does not undo redacting: %v, %v", err, restoredErr)
		}
	})
}

func TestNamesThatSaySecret(t *testing.T) {
	var config mcfgv1.MachineConfig
	config.Annotations = map[string]string{"example.com/bmc-password": secret, "example.com/secret-name": "readable"}
	kubelet := unstructured.Unstructured{Object: map[string]any{
		"kind": "KubeletConfig",
		"spec": map[string]any{
			"kubeletConfig": map[string]any{"staticPodURLHeader": map[string]any{"X-Key": []any{secret}}},
		},
	}}
	kubelet.SetAnnotations(config.Annotations)
	set := redact.Set{Configs: []mcfgv1.MachineConfig{config}, Generators: []unstructured.Unstructured{kubelet}}
	text, err := json.Marshal(redact.Redact(set, salt, nil))
	if err != nil || strings.Contains(string(text), secret) || strings.Count(string(text), "readable") != 2 {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestWhatAnotherObjectHoldsIsRedactedAsItselfIs(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("open " + secret))
	config := mt.Config("75-a",
		mt.Files(`{path: /etc/a.conf, mode: 384, contents: {source: "data:;base64,`+encoded+`"}}`))
	holder := func(held string) (obj unstructured.Unstructured) {
		if err := obj.UnmarshalJSON(
			[]byte(`{"apiVersion": "a/v1", "kind": "A", "spec": {"current": {"object": ` + held + `}}}`)); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	objects := []unstructured.Unstructured{
		holder(`{"spec": {"config": ` + string(config.Spec.Config.Raw) + `}}`),
		holder(`{"data": {"a": "` + encoded + `"}}`),
	}
	got := fmt.Sprint(redact.Redact(redact.Set{Objects: objects}, salt, key).Objects)
	if strings.Contains(got, encoded) {
		t.Errorf("the secret is in %s", got)
	}
	standIn := regexp.MustCompile(`data:,[^"]+`).
		Find(redacted([]mcfgv1.MachineConfig{config}, salt, key)[0].Spec.Config.Raw)
	if standIn == nil || !strings.Contains(got, string(standIn)) {
		t.Errorf("the config itself gets %q, which is not in %s", standIn, got)
	}
}
