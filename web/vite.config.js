import { defineConfig } from "vite";

export default defineConfig({
  build: {
    outDir: "../services/typolith_gateway/static",
    emptyOutDir: true,
    chunkSizeWarningLimit: 1500, // three and MapLibre each load only with their own view
    rolldownOptions: { checks: { bundlerTimings: false } },
    license: { fileName: "assets/licences.md" },
  },
  worker: { format: "es" },
  server: { host: "127.0.0.1", proxy: { "/v1": "http://127.0.0.1:8000" } },
});
