package gitsync

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/internal/gitsync/steps"
	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/object/mask"
	"github.com/daytwo-dev/daytwo/internal/source/ansible"
	"github.com/daytwo-dev/daytwo/internal/source/bounded"
	"github.com/daytwo-dev/daytwo/internal/source/git"
	"github.com/daytwo-dev/daytwo/internal/source/helm"
)

// MaxObjects is how many objects one path may hold.
const MaxObjects = 10_000

// EnvPrefix starts the name of every environment variable that a repository can look up.
const EnvPrefix = "DAYTWO_VAR_"

// Output is what a checkout renders to. It is never modified, and holds Secrets' values.
type Output struct {
	// Digest changes whenever the output does. An approval is bound to it.
	Digest string `json:"digest"`
	// Provision is set for openshift-provision's steps; Manifests and Prune are for a path.
	Provision *ansible.Result `json:"provision,omitempty"`
	Manifests []Manifest      `json:"manifests,omitempty"`
	Prune     bool            `json:"prune,omitempty"`
	// Unreadable lists the parts of the path that could not be read. An object that seems to be removed may be in
	// one.
	Unreadable []string `json:"gaps,omitempty"`
}

// Manifest is an object to apply, and the file and line that it comes from.
type Manifest struct {
	Object *unstructured.Unstructured `json:"object"`
	Source string                     `json:"source"`
}

// RenderEnv is what Ansible variables can know of the place where they are rendered.
type RenderEnv struct {
	// Namespace is that of the configuration, and Server the URL of the cluster.
	Namespace, Server string
	// Cluster is read for the variables that describe it. It may be nil.
	Cluster client.Reader
	// Dir is the checkout's absolute path. It is set only for a user's local checkout, where it is safe to expose.
	Dir string
	// Environ is the process's environment, of which only the variables under EnvPrefix are shown.
	Environ []string
	// Proxy is used to download Templates and charts. If it is nil, the environment's proxy is used.
	Proxy git.ProxyFunc
	// OnDisk, if set, is the directory of the checkout. Kustomizations and charts are then built in a subprocess,
	// as they are when there is no checkout.
	OnDisk string
	// CommitTime returns the time of the checkout's commit, which templates see as the current time. It may be nil.
	CommitTime func() time.Time
}

// Render turns a checkout, which may be nil, into its output. It writes nothing, and no secret is in its error.
func Render(ctx context.Context, checkout fs.FS, files Files, site RenderEnv) (*Output, error) {
	output, err := render(ctx, checkout, files, site)
	return output, mask.Error(err)
}

func render(ctx context.Context, checkout fs.FS, files Files, site RenderEnv) (*Output, error) {
	if files.Vars != "" && strings.TrimSpace(files.Vars) == "" {
		return nil, errors.New("vars: is empty; write {} or remove the key")
	}
	if files.Path != "" {
		out, err := renderPath(ctx, checkout, files, site.OnDisk == "")
		if errors.Is(err, bounded.ErrNeedsBuild) {
			return bounded.BuildPath[Output](ctx, site.OnDisk, files.Path, files.Prune)
		}
		return out, err
	}
	var slot bounded.Slot
	defer slot.Release()
	env := map[string]string{}
	for _, variable := range site.Environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, EnvPrefix) {
			env[name] = value
		}
	}
	input := ansible.Input{
		FS: checkout, Dir: site.Dir, ConfigPath: files.ConfigPath, Vars: files.Vars,
		Namespace: site.Namespace, Env: env, Server: site.Server, Fetch: steps.Fetcher(site.Proxy),
		FetchChart: chartFetcher(site.Proxy), CommitTime: site.CommitTime,
		OnLarge: func() error { return slot.Take(ctx) },
	}
	if site.OnDisk != "" || checkout == nil {
		input.RenderChart = func(ctx context.Context, chart helm.TemplateRequest) (*helm.TemplateResult, error) {
			return bounded.BuildChart(ctx, site.OnDisk, chart)
		}
	}
	if site.Cluster != nil {
		var err error
		if input.ClusterVars, err = steps.ClusterVars(ctx, site.Cluster); err != nil {
			return nil, err
		}
		input.Version = steps.Version(ctx, site.Cluster)
	}
	result, err := ansible.Render(ctx, input)
	if err != nil {
		return nil, err
	}
	return &Output{Digest: result.Digest(), Provision: result}, nil
}

// ServeBuild makes this process the subprocess in which Render builds kustomizations and charts.
func ServeBuild(in io.Reader, out io.Writer) error {
	return bounded.Serve(in, out, func(checkout fs.FS, path string, prune bool) (any, error) {
		return Render(context.Background(), checkout, Files{Path: path, Prune: prune}, RenderEnv{})
	})
}

func chartFetcher(proxy git.ProxyFunc) func(context.Context, helm.DownloadRequest) ([]byte, error) {
	return func(ctx context.Context, req helm.DownloadRequest) ([]byte, error) {
		transport, err := git.NewHTTPTransport(git.Credentials{DefaultProxy: proxy})
		if err != nil {
			return nil, err
		}
		return helm.Download(ctx, transport, req)
	}
}

func renderPath(ctx context.Context, checkout fs.FS, files Files, mayBuild bool) (*Output, error) {
	var slot bounded.Slot
	defer slot.Release()
	if err := git.CheckMissing(checkout, files.cleanPath()); err != nil {
		return nil, keyError("path", err)
	}
	objects, gaps, err := bounded.Load(ctx, checkout, files.cleanPath(), &slot, mayBuild)
	if err != nil {
		return nil, err
	}
	if len(objects) > MaxObjects {
		return nil, fmt.Errorf("%s holds %d objects, over the limit of %d; split it between configurations", files.Path,
			len(objects), MaxObjects)
	}
	out := &Output{Prune: files.Prune, Unreadable: gaps}
	for _, o := range objects {
		if err := normalize(o.Unstructured); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", o.Source(), strings.TrimSpace(o.String()), err)
		}
		out.Manifests = append(out.Manifests, Manifest{o.Unstructured, o.Source()})
	}
	sortForApply(out.Manifests)

	// Sources are left out, so that a comment or a renamed file does not undo an approval.
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	err = encoder.Encode(out.Prune)
	for _, m := range out.Manifests {
		err = errors.Join(err, encoder.Encode(m.Object.Object))
	}
	out.Digest = hex.EncodeToString(hash.Sum(nil))
	return out, err
}

// normalize makes an object, perhaps one saved from a cluster, fit for server-side apply.
func normalize(o *unstructured.Unstructured) error {
	switch {
	case o.GetKind() == object.ButaneKind:
		return errors.New("this is Butane source; commit the MachineConfig that the butane program makes of it")
	case o.GetName() == "":
		return errors.New("it needs metadata.name, and generateName cannot stand in for that")
	}
	delete(o.Object, "status")
	for _, field := range []string{
		"resourceVersion", "uid", "generation", "creationTimestamp", "managedFields", "selfLink",
	} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations",
		"kubectl.kubernetes.io/last-applied-configuration")
	if o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
		return normalizeSecret(o)
	}
	if o.GetAPIVersion() == "authorization.openshift.io/v1" {
		// That API is a view of RBAC's, through which an apply can neither create an object nor change its subjects.
		return ansible.ConvertLegacyAPI(o)
	}
	return nil
}

// normalizeSecret moves stringData into data. The server records no owner for what stringData writes, so a key that
// was taken out of the file would stay in the Secret.
func normalizeSecret(secret *unstructured.Unstructured) error {
	plain := object.MapAt(secret.Object, "stringData")
	if plain == nil && secret.Object["stringData"] != nil ||
		object.MapAt(secret.Object, "data") == nil && secret.Object["data"] != nil {
		return errors.New("data and stringData must be mappings")
	}
	for _, key := range slices.Sorted(maps.Keys(plain)) {
		text, ok := plain[key].(string)
		if !ok && plain[key] != nil {
			return fmt.Errorf("stringData.%s is not a string; put its value in quotes", key)
		}
		plain[key] = text
	}
	object.FoldStringData(secret)
	unstructured.RemoveNestedField(secret.Object, "stringData") // A null is still there.
	return nil
}

// List returns the objects of the output, in the order in which they are applied.
func (o *Output) List() *unstructured.UnstructuredList {
	if o.Provision != nil {
		return o.Provision.List()
	}
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, m := range o.Manifests {
		list.Items = append(list.Items, *m.Object)
	}
	return list
}
