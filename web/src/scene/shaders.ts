/**
 * The model is first drawn as row numbers and light, and then coloured pixel by pixel. So new colours
 * cost no triangle, a click is one pixel read, and an outline is where two rows meet.
 */

export const PALETTE_WIDTH = 1024;

export const ROWS = {
  vertexShader: /* glsl */ `
    in float row;
    flat out int number;
    out vec3 place;
    out float height;
    void main() {
      number = int(row) + 1; // 0 is the background
      height = position.z;
      place = (modelViewMatrix * vec4(position, 1.0)).xyz;
      gl_Position = projectionMatrix * vec4(place, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    flat in int number;
    in vec3 place;
    in float height;
    uniform float cut;
    void main() {
      vec3 normal = normalize(cross(dFdx(place), dFdy(place)));
      if (height > cut) discard;
      float light = 0.5 + 0.5 * dot(normal, normalize(vec3(-0.4, 0.75, 0.5)));
      gl_FragColor = vec4(vec3(number & 255, (number >> 8) & 255, number >> 16) / 255.0, light);
    }`,
};

export const COLOURS = {
  vertexShader: /* glsl */ `void main() { gl_Position = vec4(position.xy, 0.0, 1.0); }`,
  fragmentShader: /* glsl */ `
    uniform sampler2D model, selection, palette;
    uniform bool hasSelection;
    const vec3 PAPER = vec3(0.925, 0.941, 0.957), INK = vec3(0.078, 0.125, 0.169);

    int numberOf(vec4 pixel) {
      ivec3 bytes = ivec3(pixel.rgb * 255.0 + 0.5);
      return bytes.r | bytes.g << 8 | bytes.b << 16;
    }

    vec4 at(sampler2D rows, ivec2 offset) {
      return texelFetch(rows, clamp(ivec2(gl_FragCoord.xy) + offset, ivec2(0), textureSize(rows, 0) - 1), 0);
    }

    // A row's lit colour with its outline. One that is faded, or that the search leaves out, is white.
    vec3 painted(sampler2D rows, bool faded) {
      vec4 here = at(rows, ivec2(0)), right = at(rows, ivec2(1, 0)), above = at(rows, ivec2(0, 1));
      int row = numberOf(here) - 1;
      if (row < 0) return PAPER;
      vec4 colour = texelFetch(palette, ivec2(row % ${PALETTE_WIDTH}, row / ${PALETTE_WIDTH}), 0);
      faded = faded || colour.a == 0.0;
      vec3 lit = faded
        ? mix(vec3(0.74, 0.78, 0.82), vec3(1.0), here.a)
        : mix(colour.rgb * (0.56 + 0.5 * here.a), vec3(1.0), 0.24 * here.a * here.a);
      float outline = faded ? 0.3 : 0.45;
      bool border = here.rgb != right.rgb || here.rgb != above.rgb;
      bool crease = max(abs(here.a - right.a), abs(here.a - above.a)) > 0.08;
      return mix(lit, INK, border ? outline : crease ? 0.5 * outline : 0.0);
    }

    void main() {
      vec3 colour = painted(model, hasSelection);
      if (hasSelection) {
        int chosen = numberOf(at(selection, ivec2(0)));
        int near = numberOf(at(selection, ivec2(2, 0))) + numberOf(at(selection, ivec2(-2, 0)))
          + numberOf(at(selection, ivec2(0, 2))) + numberOf(at(selection, ivec2(0, -2)));
        // The selection shows through whatever is in front of it.
        bool hidden = chosen != numberOf(at(model, ivec2(0)));
        if (chosen > 0) colour = mix(painted(selection, false), colour, hidden ? 0.15 : 0.0);
        else if (near > 0) colour = mix(colour, INK, 0.8);
      }
      gl_FragColor = vec4(colour, 1.0);
    }`,
};
