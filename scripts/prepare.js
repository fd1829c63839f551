// npm runs this before it packs a checkout or installs from a git URL. It does what `make build` does, with Node alone.
import { existsSync } from "node:fs";

// With -g, npm prepares a git URL by installing its own temporary clone globally: it leaves out the build tools, and
// moves away the folder that it is unpacking the dependencies into. Failing here makes npm take all of that back.
if (!existsSync("node_modules/esbuild")) {
  console.error(
    process.env.npm_config_global
      ? 'npm cannot build a package while it installs it with -g. Pack it first:\n  npm install -g "./$(npm pack --silent URL)"'
      : "Building needs the development dependencies. Run: npm ci --include=dev",
  );
  process.exit(1);
}

// For a git URL npm runs this twice: as it installs the build tools, with this variable set, and as it packs.
if (!process.env._PACOTE_NO_PREPARE_) {
  await import("./generate.js");
  await import("./generate-replies.js");
  await import("./build.js");
  await import("./bundle-workflows.js");
}
