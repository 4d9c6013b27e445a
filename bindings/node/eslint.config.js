import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/dist", "target"] },
  js.configs.recommended,
  ...typescript.configs.strict,
  { files: ["**/*.ts"], rules: { "@typescript-eslint/explicit-function-return-type": "error" } },
];
