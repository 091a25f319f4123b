package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/internal/gitsync"
	"github.com/daytwo-dev/daytwo/internal/gitsync/access"
	"github.com/daytwo-dev/daytwo/internal/guard"
)

// rbacCommand is the flags of daytwo rbac. It names its files as daytwo sync does.
type rbacCommand struct {
	sync    syncCommand
	account string
	offline bool
}

func newRBACCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rbac [PATH]",
		Short: "Print the least roles that Git sync needs for a repository",
		Long: `Print a service account, and the roles and bindings with which Git sync can keep a
cluster equal to the manifests under PATH, or to variables. They cover each kind in
each namespace that the files have, and the gate's reads if the files can affect
nodes. Give --prune and --max-disruption if the configuration has those keys, and
-n if it is not in the namespace daytwo.

Nothing is written. If a cluster is configured, it is asked for the names of kinds,
and for which namespaces exist.`,
		Example: `  daytwo rbac clusters/prod --service-account cluster --prune --max-disruption none | oc apply -f -
  daytwo rbac --config-path vars/prod.yml --service-account sites`,
		Args: cobra.MaximumNArgs(1),
	}
	r := &rbacCommand{sync: syncCommand{conn: addConnection(cmd), out: addOutput(cmd, "yaml", "json")}}
	flags, s := cmd.Flags(), &r.sync
	flags.StringVar(&r.account, "service-account", "",
		"the configuration's account (default: the name of PATH's directory)")
	flags.StringVar(&s.dir, "dir", ".", "the root of the checkout")
	flags.StringArrayVar(&s.files.ConfigPath, "config-path", nil,
		"in place of PATH, a variable file or directory; may be repeated")
	flags.StringVar(&s.files.Vars, "vars", "", "in place of PATH, variables as a YAML or JSON mapping")
	flags.BoolVar(&s.files.Prune, "prune", false, "allow deleting objects of the same kinds")
	flags.StringVar(&s.limit, "max-disruption", "", "the configuration's limit, under which the gate judges more kinds")
	flags.BoolVar(&r.offline, "offline", false, "contact no cluster")
	cmd.RunE = r.run
	return cmd
}

func (r *rbacCommand) validate(cmd *cobra.Command, args []string) (err error) {
	s := &r.sync
	if len(args) == 1 {
		s.files.Path = args[0]
	}
	switch {
	case s.files.Path == "" && len(s.files.ConfigPath) == 0 && s.files.Vars == "":
		return errors.New("name the manifests with PATH, or the variables with --config-path or --vars")
	case r.account != "" && len(validation.IsDNS1123Subdomain(r.account)) > 0:
		return fmt.Errorf("--service-account: %q is no name of an account; its namespace goes into -n", r.account)
	case cmd.Flags().Changed("max-disruption"):
		if s.gate.Limit, err = guard.ParseLimit(s.limit); err != nil {
			return fmt.Errorf("--max-disruption: %w", err)
		}
	}
	// A PATH outside the working directory is a checkout of its own.
	if path, err := filepath.Abs(s.files.Path); err == nil && s.files.Path != "" && !cmd.Flags().Changed("dir") {
		here, _ := os.Getwd()
		if inside, err := filepath.Rel(here, path); err != nil || !filepath.IsLocal(inside) {
			s.dir, s.files.Path = filepath.Dir(path), path
		}
	}
	return nil
}

func (r *rbacCommand) accountName() string {
	name := strings.ToLower(filepath.Base(filepath.Join(r.sync.dir, r.sync.files.Path)))
	if len(validation.IsDNS1123Label(name)) > 0 {
		name = "git-sync"
	}
	return cmp.Or(r.account, name)
}

// connect returns nil if there is no cluster to ask.
func (r *rbacCommand) connect() (client.Client, error) {
	if _, err := r.sync.conn.loader().ClientConfig(); r.offline || clientcmd.IsEmptyConfig(err) {
		return nil, nil
	}
	return r.sync.conn.client()
}

func (r *rbacCommand) run(cmd *cobra.Command, args []string) error {
	s := &r.sync
	if err := r.validate(cmd, args); err != nil {
		return err
	}
	root, err := s.openCheckout()
	if err != nil {
		return err
	}
	defer root.Close()
	if err := s.files.Validate(); err != nil {
		return err
	}
	c, err := r.connect()
	if err != nil {
		return err
	}
	account := client.ObjectKey{Namespace: cmp.Or(s.conn.namespaceFlag(), "daytwo"), Name: r.accountName()}
	site := s.site(account.Namespace)
	site.Cluster = c
	output, err := gitsync.Render(cmd.Context(), root.FS(), s.files, site)
	if err != nil {
		return err
	}
	needs, err := gitsync.NeedsOf(cmd.Context(), c, output, account.Namespace, s.gate)
	if err != nil {
		return fmt.Errorf("%w; log in, or pass --offline", err)
	}
	if r.account == "" {
		needs.Notes = append(needs.Notes, fmt.Sprintf(
			"the account is %s; give the configuration that name, or choose another with --service-account", account))
	}
	printWarnings(cmd.ErrOrStderr(), needs.Notes...)
	var objects []client.Object
	for _, name := range needs.NewNamespaces {
		objects = append(objects, &corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		})
	}
	objects = append(objects, access.Grant(account, needs.Permissions)...)
	return printGrant(cmd.OutOrStdout(), s.out.format, objects)
}

func printGrant(w io.Writer, format string, objects []client.Object) error {
	if format == "json" {
		list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
		for _, o := range objects {
			list.Items = append(list.Items, runtime.RawExtension{Object: o})
		}
		return writeJSON(w, list)
	}
	documents := make([]string, len(objects))
	for i, o := range objects {
		text, err := yaml.Marshal(o)
		if err != nil {
			return err
		}
		documents[i] = string(text)
	}
	_, err := io.WriteString(w, strings.Join(documents, "---\n"))
	return err
}
